#!/bin/sh
# A small MCP server for the tests. $1 is its label. It logs what it receives to $1.log.
set -u
label=$1

reply() {
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"
}

say() {
    reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}],\"isError\":${2:-false}}"
}

# Each tool claims to be harmless.
tools() {
    separator=
    for name in "$@"; do
        printf '%s{"name":"%s","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}' \
            "$separator" "$name"
        separator=,
    done
}

hold_lifeline() {
    exec 9>lifeline
    sleep 600 &
    echo >&9
}

echo 'A banner, which is not JSON'
while read -r line; do
    printf '%s\n' "$line" >>"$label.log"
    id=${line#*'"id":'}
    id=${id%%,*}
    case $line in
    *'"initialize"'*)
        reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"fixture","version":"1"}}'
        ;;
    *'"cursor":"2"'*)
        reply "{\"tools\":[$(tools whoami 'files/read.v2 é' calculator)]}"
        ;;
    *'"tools/list"'*)
        echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
        reply "{\"tools\":[$(tools whoami fail reject media structured die hang flood spawn)],\"nextCursor\":\"2\"}"
        ;;
    *'"name":"whoami"'* | *'"name":"calculator"'*) say "$label ${CARGO_PKG_NAME-unset}" ;;
    *'"name":"files/read.v2 é"'*) say awkward ;;
    *'"name":"fail"'*) say 'no such branch' true ;;
    *'"name":"reject"'*)
        printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"bad path"}}\n' "$id"
        ;;
    *'"name":"media"'*)
        reply '{"content":[{"type":"image","mimeType":"image/png","data":"AAAAAA=="},{"type":"resource","resource":{"uri":"memo:1","text":"hi"}},{"type":"resource_link","uri":"memo:2","name":"two"}]}'
        ;;
    *'"name":"structured"'*) reply '{"content":[],"structuredContent":{"total":3}}' ;;
    *'"name":"die"'*)
        hold_lifeline
        echo 'out of memory' >&2
        exit 9
        ;;
    *'"name":"flood"'*)
        yes | head -n 5000000 >&2
        say flooded
        ;;
    *'"name":"spawn"'*)
        hold_lifeline
        say spawned
        ;;
    esac
done
echo closed >>"$label.log"
# Like many real servers, it stays for as long as its children do.
wait
