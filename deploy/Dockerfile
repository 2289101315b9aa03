# From the repository's root: docker build -f deploy/Dockerfile -t writehold .
ARG BUILDER=golang:1.26
# Not scratch: /bin/sh runs the watchdog that ends a killed gateway's servers.
ARG BASE=debian:stable-slim

FROM ${BUILDER} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY changetoken changetoken
COPY cmd cmd
COPY internal internal
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -o /writehold \
    -ldflags "-s -w -X github.com/writehold/writehold/internal/cli.releaseVersion=${VERSION}" ./cmd/writehold

FROM ${BASE}
# git reads the pushes that come through --proxy.
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 10001 writehold \
 && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin writehold \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/writehold
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /writehold /usr/local/bin/
ENV WRITEHOLD_CONFIG=/etc/writehold/writehold.yaml WRITEHOLD_STATE=/var/lib/writehold
USER 10001:10001
VOLUME /var/lib/writehold
EXPOSE 7413
ENTRYPOINT ["writehold"]
CMD ["serve", "--trust-config", "--log-format", "json", "--listen", ":7413", \
     "--tls-cert", "/etc/writehold/tls/tls.crt", "--tls-key", "/etc/writehold/tls/tls.key"]
