#!/bin/sh
# An MCP server with the oddities of real ones. With the argument `modern` it knows no `initialize`.
set -u

reply() {
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"
}

say() {
    reply "{\"resultType\":\"complete\",\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"
}

about='"capabilities":{"tools":{}},"instructions":"Search before you get."'
while read -r line; do
    id=${line#*'"id":'}
    id=${id%%,*}
    case ${1-}$line in
    modern*'"initialize"'*)
        printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}\n' "$id"
        ;;
    modern*'"server/discover"'*)
        reply "{\"resultType\":\"complete\",\"supportedVersions\":[\"2026-07-28\"],$about,\"ttlMs\":0,\"cacheScope\":\"private\"}"
        ;;
    refusing*'"method"'*)
        printf '{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"set WIKI_TOKEN"}}\n' "$id"
        ;;
    *'"initialize"'*)
        reply "{\"protocolVersion\":\"2025-06-18\",$about,\"serverInfo\":{\"name\":\"odd\",\"version\":\"1\"}}"
        ;;
    *'"tools/list"'*)
        # shellcheck disable=SC2016  # The dollar sign belongs to JSON Schema.
        reply '{"tools":[{"name":"get_half"},{"name":"get_slowly","inputSchema":null},{"name":"echo","inputSchema":{"type":"object","required":true,"properties":{"owner":{"type":["string","null"]},"code":{"type":"string","pattern":"(?<"},"link":{"$ref":"#/nowhere"}}}}]}'
        ;;
    *'"name":"get_half"'*) say 'cut \ud83d' ;;
    *'"name":"echo"'*)
        arguments=${line#*'"arguments":'}
        say "$(printf %s "${arguments%%\}*}" | tr -d '"{')"
        ;;
    *'"name":"get_slowly"'*)
        token=${line#*'"progressToken":'}
        for step in 1 2 3 4 5 6 7 8 9 10 11 12; do
            printf '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%s}}\n' \
                "${token%%[,\}]*}" "$step"
            sleep 0.25
        done
        say finished
        ;;
    esac
done
