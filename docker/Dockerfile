# Build from the repository's root: docker build --file docker/Dockerfile --tag kafka-import .
ARG BASE=debian:bookworm-slim
ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS compiler
RUN apt-get update && apt-get install -y --no-install-recommends npm && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY Cargo.toml Cargo.lock LICENSE Makefile ./
COPY .cargo .cargo
COPY scripts scripts
COPY fuzz fuzz
COPY udf udf
COPY loader loader
RUN --mount=type=cache,target=/root/.cache/kafka-import make folder DIST=/dist

# `--build-context dist=dist` takes what `make dist` left instead, and compiles nothing.
FROM scratch AS dist
COPY --from=compiler /dist /

FROM ${BASE} AS installed
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home kafka-import \
    && install --directory --owner kafka-import --group kafka-import /data
COPY --from=dist /bin /opt/kafka-import/bin
COPY --from=dist /lib /opt/kafka-import/lib
COPY --from=dist /LICENSE* /opt/kafka-import/
ENV PATH=/opt/kafka-import/bin:$PATH

# The scenarios stop, freeze and damage their broker, so they bring their own.
FROM installed AS scenarios
# Java's packages expect the folder of manual pages, which a slim base lacks.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
    && apt-get install -y --no-install-recommends default-jre-headless maven python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV KAFKA_IMPORT_CACHE=/opt/test-tools KAFKA_IMPORT_DIST=/opt/kafka-import
WORKDIR /src
COPY pyproject.toml ./
COPY scripts scripts
COPY tests tests
RUN scripts/make-venv.sh venv tests/requirements.txt && scripts/fetch-kafka.sh && rm -rf /root/.m2 /root/.cache
USER 10001
ENTRYPOINT ["/opt/test-tools/venv/bin/pytest", "-p", "no:cacheprovider", "tests/scenarios/test_scenarios.py"]

FROM installed AS host
USER 10001
WORKDIR /data
ENTRYPOINT ["kafka-import"]
CMD ["--help"]
