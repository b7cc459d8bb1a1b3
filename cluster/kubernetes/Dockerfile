# From the repository's root: docker build -f cluster/kubernetes/Dockerfile -t tensormill .
FROM python:3.11-slim
WORKDIR /opt/tensormill
COPY pyproject.toml README.md ./
COPY pipeline pipeline
COPY jobs jobs
RUN pip install --no-cache-dir ".[s3]" && useradd --uid 1000 --create-home tensormill
# By name, so that certificates kept in this folder never enter an image.
COPY cluster/dask.yaml cluster/tls.sh cluster/private.sh cluster/scheduler.sh cluster/worker.sh cluster/
ENV NUMBA_CACHE_DIR=/tmp/numba
USER 1000
