FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package basalt && cp target/release/basalt /basalt

# The same Debian release as above, so that the C library matches.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /basalt /usr/local/bin/basalt
USER 65532:65532
EXPOSE 8080 11251
ENTRYPOINT ["/usr/local/bin/basalt"]
