# The hub. docs/hub.md says how to run it.
FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --home-dir /data stash \
    && install --directory --owner stash --mode 700 /data
COPY --from=build /source/target/release/stash /usr/local/bin/stash
USER 10001
ENV STASH_HOME=/data
VOLUME /data
EXPOSE 3000
CMD ["stash", "hub", "serve", "--bind", "0.0.0.0"]
