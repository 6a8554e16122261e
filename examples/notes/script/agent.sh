# Stands in for a coding agent. Like one, it knows only its prompt, which is $1, and the project's files.
set -eu
if [[ -n ${WGM_CAPABILITY_PROBE_FILE:-} ]]; then
  echo "$WGM_CAPABILITY_PROBE_CONTENT" >"$WGM_CAPABILITY_PROBE_FILE"
  exit
fi

case $1 in
  *"should be refused"*)
    echo "Checking the text of a note."
    cp script/create.js routes/
    ;;
  *"read back"*)
    echo "Adding the route that reads a note."
    cp script/read.js routes/
    ;;
  *)
    echo "Writing just enough for the test to pass."
    grep -v 400 script/create.js >routes/create.js
    sed -i 's/pending/done/' "$WGM_PLAN_FILE"
    ;;
esac
echo done >.wgm/STOP
