# wgm's mock agent. $1 is the number of steps, and stdin has four NUL-ended fields for each action.
set -euo pipefail
if [[ -n ${WGM_CAPABILITY_PROBE_FILE:-} ]]; then
  printf '%s\n' "$WGM_CAPABILITY_PROBE_CONTENT" >"$WGM_CAPABILITY_PROBE_FILE"
  exit
fi
if [[ ${WGM_PHASE:-} == plan ]]; then
  printf '%s\n' "# Plan: iteration $WGM_GOAL_ITER" '## Hypothesis' '## Steps' '1. Apply the next step.' \
    '## Success criteria' '## Risks and mitigations' '## Fallback'
  exit
fi
field() { IFS= read -rd '' "$1"; }
due=$((${WGM_ITER:-1} < $1 ? ${WGM_ITER:-1} : $1))
while field step && field action && field subject && field content; do
  [[ $step == "$due" ]] || continue
  case $action in
    write) mkdir -p "$(dirname "./$subject")"; printf %s "$content" >"./$subject" ;;
    delete) rm -rf "./$subject" ;;
    run) bash -c "$subject" </dev/null ;;
    say) printf '%s\n' "$subject" ;;
  esac
done
