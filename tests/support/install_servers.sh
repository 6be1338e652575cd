#!/bin/sh
# Installs the servers and programs that the tests use, as root on Debian. Elsewhere it names those that are missing.
set -eu

# Debian has no SeaweedFS. servers.py looks in the same folder.
seaweedfs="${XDG_CACHE_HOME:-$HOME/.cache}/lexicon/seaweedfs"
if ! command -v weed >/dev/null && [ ! -x "$seaweedfs/bin/weed" ]; then
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$seaweedfs" --override-channels --channel conda-forge 'seaweedfs>=4.18'
    else
        echo "Not installed: weed (conda-forge's seaweedfs). The tests that need it are skipped." >&2
    fi
fi

missing=""
command -v initdb >/dev/null || ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || missing="$missing postgresql"
command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ] || missing="$missing pgbouncer"
for name in redis-server chromium openssl curl jq; do
    command -v "$name" >/dev/null || missing="$missing $name"
done

if [ -z "$missing" ]; then
    exit 0
elif [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    # shellcheck disable=SC2086 # one word for each package
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
else
    echo "Not installed:$missing. The tests that need them are skipped." >&2
fi
