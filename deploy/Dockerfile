# Build from the repository's root:
#   docker build -f deploy/Dockerfile -t olid-hf .
#   docker run -p 127.0.0.1:8000:8000 -e OLID_API_KEY olid-hf
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/olid-hf && /opt/olid-hf/bin/pip install --no-cache-dir /source/slim

FROM python:3.11-slim
COPY --from=build /opt/olid-hf /opt/olid-hf
ENV PATH=/opt/olid-hf/bin:$PATH
USER 65534:65534
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["olid-hf", "serve", "--host", "0.0.0.0"]
CMD ["--policy", "standard"]
