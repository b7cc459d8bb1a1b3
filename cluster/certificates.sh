#!/usr/bin/env bash
# Make a cluster's own authority, and a key with its certificate for each role, valid for a year.
# Usage: certificates.sh NEW_FOLDER
set -euo pipefail
umask 077
mkdir "${1:?name a new folder for the certificates}"
cd "$1"
# The authority's key is not kept, so no other certificate can ever be made for this cluster.
trap 'rm -f ca.key' EXIT

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes)
openssl req -x509 "${new_key[@]}" -days 365 -subj "/CN=tensormill cluster" -keyout ca.key -out ca.pem
for role in scheduler worker client; do
    openssl req "${new_key[@]}" -subj "/CN=$role" -keyout "$role.key" |
        openssl x509 -req -CA ca.pem -CAkey ca.key -set_serial "0x$(openssl rand -hex 16)" -days 365 \
            -out "$role.pem"
done
