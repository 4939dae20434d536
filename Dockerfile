# The image holds one static binary and nothing else.
#
#   docker build -t truekeeper:0.1.0 .                                       from source
#   docker build -t truekeeper:0.1.0 --build-arg BINARY=prebuilt FOLDER -f Dockerfile
#                                                       around FOLDER/truekeeper, already static
ARG BINARY=compiled
ARG RUST_IMAGE=rust:1.95-bookworm

FROM ${RUST_IMAGE} AS compiled
WORKDIR /source
COPY . .
RUN cargo rustc --locked --release --bin truekeeper -- -C target-feature=+crt-static -C strip=symbols \
    && cp target/release/truekeeper /truekeeper

FROM scratch AS prebuilt
COPY truekeeper /truekeeper

FROM ${BINARY} AS binary

FROM scratch
COPY --from=binary /truekeeper /truekeeper
LABEL org.opencontainers.image.title=TrueKeeper org.opencontainers.image.licenses=Apache-2.0
USER 65532:65532
ENTRYPOINT ["/truekeeper"]
