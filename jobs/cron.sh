#!/bin/sh
# For cron, which mails whatever a command prints: silent on success, and the error as JSON otherwise.
#
#   0 2 * * *  PATH=/srv/tensormill/.venv/bin:/usr/bin:/bin /srv/tensormill/cron.sh /srv/tensormill/nightly.toml

for attempt in 1 2 3; do
    [ "$attempt" = 1 ] || sleep "${RETRY_SECONDS:-300}"
    result=$(tensormill run --json --quiet "$@" 2>/dev/null)
    code=$?
    case $code in
        0) exit 0 ;;
        2 | 130 | 143) break ;; # Bad input, or stopped on purpose.
    esac
done
printf 'tensormill exited with %s after %s attempt(s)\n%s\n' "$code" "$attempt" "$result"
exit "$code"
