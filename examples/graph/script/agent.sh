# Stands in for a coding agent. Like one, it knows only its prompt, which is $1, and the project's files.
set -eu
if [[ -n ${WGM_CAPABILITY_PROBE_FILE:-} ]]; then
  echo "$WGM_CAPABILITY_PROBE_CONTENT" >"$WGM_CAPABILITY_PROBE_FILE"
  exit
elif [[ ${WGM_ROLE:-} == verifier ]]; then
  exec node script/verify.js "$1"
fi

# write NAME FUNCTION INPUT EXPECTED
write() {
  echo "module.exports = $2;" >"$1.js"
  echo "require('node:test')('$1', () => require('node:assert').deepEqual(require('./$1')('$3'), $4));" >"$1.test.js"
  echo "<ralph-result>{\"feature\": \"$WGM_FEATURE\", \"outcome\": \"implemented\", \"summary\": \"Add $1.js\"}</ralph-result>"
}

case $WGM_FEATURE in
  F1) write words '(text) => text.match(/\w+/g) ?? []' 'a b' "['a', 'b']" ;;
  F2)
    text=text
    if [[ $1 == *"The verifier rejected"* ]]; then text='text.toLowerCase()'; fi
    write count "(text) => require('./words')($text).reduce((n, w) => ({ ...n, [w]: (n[w] ?? 0) + 1 }), {})" 'a a' '{ a: 2 }'
    ;;
  F3) write top "(text) => Object.entries(require('./count')(text)).sort((a, b) => b[1] - a[1])[0]?.[0]" 'a a b' "'a'" ;;
esac
