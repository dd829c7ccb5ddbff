FROM docker.io/library/rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --profile dist --locked --package basalt && cp target/dist/basalt /basalt

# `--build-context files=FOLDER` puts a static binary that is already built in place of this stage.
FROM scratch AS files
COPY --from=build /basalt /etc/ssl/certs/ca-certificates.crt /

FROM scratch
COPY --from=files /ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=files /basalt /usr/local/bin/basalt
ENV PATH=/usr/local/bin
USER 65532:65532
EXPOSE 8080 11251
ENTRYPOINT ["/usr/local/bin/basalt"]
