"""The queue's order and its refusals, on a clock that only the test's model moves."""

import asyncio
from math import inf
from threading import Event

import pytest
from keyword_model import moderation_checkpoint

from olid_hf import Classifier, Policy
from olid_hf.inference.prediction import Prediction
from olid_hf.server import scorer
from olid_hf.server.scorer import OutOfTime, Scorer


class Model:
    """Takes a second for 10,000 characters, and is stuck on the post `STUCK` until released."""

    def __init__(self):
        self.now, self.batches, self.released = 0.0, [], Event()

    def predict(self, texts, spans):
        if texts == [STUCK]:
            assert self.released.wait(60)
        self.batches.append(texts)
        self.now += sum(100 + len(text) for text in texts) / 10_000
        return [Prediction() for _ in texts]


STUCK = "s" * 1500


@pytest.fixture
def model(monkeypatch):
    model = Model()
    monkeypatch.setattr(scorer, "monotonic", lambda: model.now)
    yield model
    model.released.set()


async def warmed_up(model):
    """A scorer that knows the model's speed."""
    queue = Scorer(lambda: model)
    await queue.predict(["w" * 40_000])
    model.batches.clear()
    return queue


async def submit(queue, *requests, timeout=None):
    tasks = [asyncio.create_task(queue.predict(texts, timeout=timeout)) for texts in requests]
    for _ in range(2):  # One turn of the loop queues them, and the next ends any that is refused.
        await asyncio.sleep(0)
    return tasks


def test_the_shortest_work_goes_first(model):
    posts = ["a" * 9000, "b" * 700, "c" * 3000, "d" * 1400]

    async def scenario():
        tasks = await submit(await warmed_up(model), [STUCK], *([post] for post in posts))
        model.released.set()
        await asyncio.gather(*tasks)

    asyncio.run(scenario())
    assert model.batches == [[post] for post in (STUCK, *sorted(posts, key=len))]


def test_a_chat_line_passes_a_flood_whose_excess_is_refused_at_once(model):
    async def scenario():
        queue = await warmed_up(model)
        tasks = await submit(queue, [STUCK], *[["a" * 1500]] * 99)
        # Each takes 0.16 seconds, so 31 fit in 5.
        assert [task.done() for task in tasks] == [False] * 31 + [True] * 69
        assert {task.exception().headers["Retry-After"] for task in tasks[31:]} == {"5"}
        await queue.predict(["hi there"])
        assert model.batches == [["hi there"]]
        model.released.set()
        await asyncio.gather(*tasks[:31])

    asyncio.run(scenario())


def test_a_job_that_shorter_ones_make_late_is_refused_as_they_come(model):
    async def scenario():
        queue = await warmed_up(model)
        [stuck, long] = await submit(queue, [STUCK], ["a" * 3000], timeout=1)
        assert not long.done()
        shorter = await submit(queue, *[["b" * 1500]] * 4)
        assert isinstance(long.exception(), OutOfTime)
        model.released.set()
        await asyncio.gather(stuck, *shorter)

    asyncio.run(scenario())


def test_slow_chat_lines_do_not_make_a_flood_look_late(model):
    async def scenario():
        queue = await warmed_up(model)
        for _ in range(40):
            [line] = await submit(queue, ["hi"])
            model.now += 0.05
            await line
        tasks = await submit(queue, [STUCK], *[["a" * 1500]] * 15)
        model.released.set()
        assert len(await asyncio.gather(*tasks)) == 16

    asyncio.run(scenario())


def test_work_that_is_being_cancelled_makes_no_job_late(model):
    async def scenario():
        queue = await warmed_up(model)
        [stuck] = await submit(queue, [STUCK])
        stuck.cancel()
        [following] = await submit(queue, ["a" * 1500], timeout=0.2)
        model.released.set()
        assert await following == [Prediction()]

    asyncio.run(scenario())


def test_work_is_not_refused_for_its_own_length_or_once_it_has_begun(model):
    async def scenario():
        queue = await warmed_up(model)
        [bulk] = await submit(queue, ["a" * 1500] * 100, timeout=1)
        others = await submit(queue, *[["b" * 1500]] * 100, timeout=inf)
        assert len((await asyncio.gather(bulk, *others))[0]) == 100

    asyncio.run(scenario())


def test_endless_short_work_does_not_starve_a_long_post(model):
    async def scenario():
        queue = await warmed_up(model)

        async def chat():
            while True:
                await queue.predict(["c" * 400])

        clients = [asyncio.create_task(chat()) for _ in range(4)]
        await asyncio.sleep(0)
        await queue.predict(["a" * 1100])
        for client in clients:
            client.cancel()

    asyncio.run(scenario())
    assert model.batches.index(["a" * 1100]) < 10


def test_a_request_of_many_posts_lets_shorter_ones_in_between_its_batches(model):
    async def scenario():
        await asyncio.gather(*await submit(await warmed_up(model), ["a"] * 1000, ["b" * 1500]))

    asyncio.run(scenario())
    assert model.batches[1] == ["b" * 1500]
    assert max(map(len, model.batches)) <= 5  # 50 ms


def test_requests_that_share_a_batch_get_their_own_answers(tmp_path):
    plain = Classifier(moderation_checkpoint(tmp_path))
    classifiers = [plain, plain.with_policy(Policy(block=["fine"]))]
    posts = [["idiot"], ["fine", "stab"], [], ["damn " * 2000] * 3, ["clowns"]]
    requests = [(x, texts, spans) for x in classifiers for texts in posts for spans in (0, 1)]

    async def scenario():
        current = iter(classifier for classifier, texts, _ in requests if texts)
        queue = Scorer(lambda: next(current))
        return await asyncio.gather(*(queue.predict(*request[1:], inf) for request in requests))

    assert asyncio.run(scenario()) == [
        classifier.predict(texts, spans=spans) for classifier, texts, spans in requests
    ]
