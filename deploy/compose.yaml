# One machine. Needs POSTGRES_PASSWORD in .env beside this file; see docs/deployment.md.
name: lexicon

x-lexicon: &lexicon
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      CHROMIUM: ${CHROMIUM:-false}
  env_file:
    - {path: .env, required: false}
  environment:
    LEXICON_CONFIG: /etc/lexicon/lexicon.yaml
    LEXICON_DATABASE_URL: postgresql://lexicon:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/lexicon
    LEXICON_REDIS_URL: redis://redis
  volumes:
    - home:/var/lib/lexicon
    - ./config:/etc/lexicon:ro
    - /tmp # on disk, since a large site's URLs are sorted there
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 30s

services:
  service:
    <<: *lexicon
    command: [lexicon, serve, --host, 0.0.0.0]
    # On loopback, since Dagster's UI has no login.
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:3000:3000"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/health", trust_env=False).raise_for_status()
      start_period: 2m

  worker:
    <<: *lexicon
    command: [lexicon, worker, --heartbeat-file, /tmp/heartbeat]
    healthcheck:
      test: [CMD-SHELL, find /tmp/heartbeat -mmin -1 | grep -q .]
      start_period: 1m

  postgres:
    image: postgres:17
    # Each of Lexicon's processes may hold 10 connections.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: lexicon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256m
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on the Unix socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lexicon]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  redis:
    image: redis:7
    # It holds nothing that cannot be lost.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

volumes:
  home:
  postgres:
