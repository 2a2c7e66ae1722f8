from PIL import Image

from olid_hf.evaluation.figures import save_confusion


def test_confusion_picture_is_small_and_shades_by_the_true_class(tmp_path):
    path = tmp_path / "confusion.png"
    save_confusion([[0, 3], [0, 0]], ["NOT", "OFF"], r"a $\file$ name", path)
    picture = Image.open(path).convert("L")
    width, height = picture.size
    top_right, bottom_left = (0.85 * width, 0.2 * height), (0.3 * width, 0.75 * height)
    assert picture.getpixel(top_right) < 80 < 230 < picture.getpixel(bottom_left)
    assert path.stat().st_size < 15_000
