name: cleanroom

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-site: &site
  <<: *service
  image: cleanroom-leaderboard
  pull_policy: never
  init: true
  cap_drop: [ALL]
  env_file: [.env]
  environment:
    CLEANROOM_SITE_URL: https://${DOMAIN:?Set it in .env}
    CLEANROOM_PROXY_COUNT: ${CLEANROOM_PROXY_COUNT:-1}
    DATABASE_URL: postgres://cleanroom:${SERVICE_PASSWORD:?Set it in .env}@postgres/cleanroom
    CELERY_BROKER_URL: redis://:${SERVICE_PASSWORD}@redis/0
    CLEANROOM_CACHE_URL: redis://:${SERVICE_PASSWORD}@redis/1
  networks: [services]
  volumes: ["data:/data"]
  depends_on:
    setup:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  setup:
    <<: *site
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [prepare_site]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *site
    command: [web]
    networks: [edge, services]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 15s
      timeout: 10s
      start_period: 60s

  intake:
    <<: *site
    command: [intake]

  # The only service that can reach a Docker engine. For more capacity: --scale sandbox=N
  sandbox:
    <<: *site
    command: [sandbox]
    group_add: ["${DOCKER_GID:?Set it in .env}"]
    stop_grace_period: 20m  # to save hosted agents' work. It stops as soon as it has
    volumes:
      - data:/data
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock

  scheduler:
    <<: *site
    command: [scheduler]

  # Backups go to a folder, since `down --volumes` would delete a volume. Copy them to another machine.
  backup:
    <<: *site
    command: [backup, /backups, --every, "${BACKUP_HOURS:-24}", --keep, "${BACKUPS_KEPT:-3}"]
    volumes:
      - data:/data
      - ${BACKUP_FOLDER:-./scheduled-backups}:/backups
    depends_on:
      backup-folder:
        condition: service_completed_successfully

  # Docker makes the folder for root. Earlier releases kept their backups in the volume.
  backup-folder:
    <<: *site
    user: root
    cap_add: [CHOWN, DAC_OVERRIDE, FOWNER]
    entrypoint: [sh, -ec]
    command:
      - |
        test -z "$$BACKUP_FOLDER" || exit 0
        chown cleanroom: /backups
        find /earlier -mindepth 1 -maxdepth 1 -exec mv --target-directory /backups {} +
    restart: "no"
    volumes: ["./scheduled-backups:/backups", "backups:/earlier"]

  postgres:
    <<: *service
    image: postgres:15
    shm_size: 256m
    environment:
      POSTGRES_USER: cleanroom
      POSTGRES_PASSWORD: ${SERVICE_PASSWORD}
    networks: [services]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=cleanroom]
      interval: 5s
      start_period: 60s

  # Saves nothing: the database holds all the work, and Redis only wakes the workers.
  redis:
    <<: *service
    image: redis:7
    command: [redis-server, --save, "", --requirepass, "${SERVICE_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${SERVICE_PASSWORD}
    networks: [services]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  proxy:
    <<: *service
    image: caddy:2
    environment:
      DOMAIN: ${DOMAIN}
    ports: ["80:80", "443:443"]
    networks: [edge]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

networks:
  # Without IPv6 here, Docker relays IPv6 visitors from one address, and they would share every rate limit.
  edge:
    enable_ipv6: ${EDGE_IPV6:-true}
    ipam:
      config:
        - subnet: fd6c:6561:6e72::/64
  services:

volumes:
  data:
  backups:
  postgres:
  certificates:
