#!/usr/bin/env bash
# A cluster on this machine that only its owner can use, until Ctrl-C.
# Usage: [PORT=8786] [DASHBOARD_PORT=8787] local.sh [flags of `dask worker`, such as --nworkers 2]
set -euo pipefail
recipes=$(dirname "$0") port=${PORT:-8786}

# tensormill looks for the certificates here. Hosts may share a home, so the name has the host's.
keys=~/.local/state/tensormill/cluster-$(uname -n)-$port
if kill -0 "$(cat "$keys/scheduler.pid" 2>/dev/null)" 2>/dev/null; then
    echo "you already have a cluster on port $port: stop it, or set PORT. If it is gone, delete $keys" >&2
    exit 1
fi
rm -rf "$keys" # Those of a cluster that was killed.
(umask 077 && mkdir -p "$(dirname "$keys")")

scratch=$(mktemp -d)
worker='' scheduler=''
stop() {
    rm -rf "$keys"
    # Workers go first, since they linger if their scheduler has gone.
    for process in $worker $scheduler; do kill "$process" 2>/dev/null && wait "$process" || true; done
    rm -rf "$scratch"
}
trap stop EXIT
export TMPDIR=$scratch

"$recipes/certificates.sh" "$keys"
source "$recipes/tls.sh" "$keys"
source "$recipes/private.sh"

dask scheduler --protocol tls --host 127.0.0.1 --port "$port" "${dashboard[@]}" &
scheduler=$!
echo "$scheduler" >"$keys/scheduler.pid"
dask worker "tls://127.0.0.1:$port" --protocol tls --host 127.0.0.1 \
    --no-dashboard --dashboard-address 127.0.0.1:0 "$@" &
worker=$!
wait -n
