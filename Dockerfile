# The image holds one static binary and nothing else.
#
#   From source:                    docker build -t truekeeper:0.1.0 .
#   Around a static DIR/truekeeper: docker build -t truekeeper:0.1.0 --target prebuilt -f Dockerfile DIR
ARG RUST_IMAGE=rust:1.100-bookworm

FROM scratch AS empty
LABEL org.opencontainers.image.title=TrueKeeper org.opencontainers.image.licenses=Apache-2.0
USER 65532:65532
ENTRYPOINT ["/truekeeper"]

FROM empty AS prebuilt
COPY truekeeper /truekeeper

FROM ${RUST_IMAGE} AS compiler
WORKDIR /source
COPY . .
RUN cargo rustc --locked --release --bin truekeeper -- -C target-feature=+crt-static -C strip=symbols

FROM empty
COPY --from=compiler /source/target/release/truekeeper /truekeeper
