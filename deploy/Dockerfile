# Any Debian image with Python 3.11 or later, and its venv module, will do.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/cleanroom
WORKDIR /source
COPY . .
RUN /opt/cleanroom/bin/pip install --no-cache-dir --constraint requirements.lock ".[agents]"

FROM ${BASE_IMAGE}
# git is for importing a registry.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home cleanroom \
    && install --directory --owner cleanroom --mode 700 /data /data/files /backups
COPY --from=build /opt/cleanroom /opt/cleanroom
COPY deploy/gunicorn.conf.py deploy/start /opt/cleanroom/
ENV PATH=/opt/cleanroom/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    CLEANROOM_STATIC_DIR=/opt/cleanroom/static
RUN CLEANROOM_DATA_DIR=/tmp/build python3 -c "import leaderboard.config.wsgi" && rm -r /tmp/build

ENV CLEANROOM_DATA_DIR=/data CLEANROOM_CACHE_DIR=/data/cache CLEANROOM_PRODUCTION=true
USER cleanroom
EXPOSE 8000
ENTRYPOINT ["/opt/cleanroom/start"]
CMD ["web"]
