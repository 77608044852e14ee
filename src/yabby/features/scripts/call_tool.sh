#!/bin/sh
# call_tool NAME [JSON | -]: calls one of the agent's tools, prints its result, and exits with 1 if it failed.
call=$(mktemp -d "$YABBY_CALLS/XXXXXXXX") && mkfifo "$call/done" || exit 2
{
    printf '%s\n' "$1"
    if [ "${2-}" = - ]; then cat; else printf '%s' "${2-}"; fi
} >"$call/request"
exec 3<>"$call/done"
echo "${call##*/}" >"$YABBY_CALLS/bell"
read -r status <&3
if [ "$status" = 0 ]; then cat "$call/reply"; else cat "$call/reply" >&2; fi
rm -r "$call"
exit "$status"
