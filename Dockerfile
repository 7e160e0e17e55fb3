FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /manto ./cmd/manto

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /var/lib/manto manto
COPY --from=build /manto /usr/local/bin/manto
USER manto
# The last two let `docker exec ... manto shell` log in with the password that the first start makes.
ENV MANTO_DATA=/var/lib/manto/data MANTO_LISTEN=0.0.0.0 \
    MANTO_USER=admin MANTO_PASSWORD_FILE=/var/lib/manto/data/admin-password
VOLUME /var/lib/manto
EXPOSE 9042 5433 8042 7042
ENTRYPOINT ["manto"]
CMD ["serve"]
