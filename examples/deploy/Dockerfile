# From the repository's root: docker build -f examples/deploy/Dockerfile -t tuplegrid .
FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /space ./cmd/space

# SQL needs the C++ library. Add what your exec and pipe workers run.
FROM debian:trixie-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libstdc++6 tzdata \
    && rm -rf /var/lib/apt/lists/* && install -d -o 7400 -g 7400 -m 700 /data
COPY --from=build /space /usr/local/bin/space
USER 7400:7400
ENV SPACE_DATA=/data SPACE_LISTEN=:7400
VOLUME /data
EXPOSE 7400/tcp 7400/udp
ENTRYPOINT ["space"]
CMD ["serve"]
