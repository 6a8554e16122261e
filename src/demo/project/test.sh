status=0
check() {
  got=$(bash slug.sh "$1")
  if [[ $got == "$2" ]]; then
    echo "ok   '$1' gives '$2'"
  else
    echo "FAIL '$1' gives '$got', not '$2'"
    status=1
  fi
}
check "Hello" "hello"
check "Hello  World" "hello-world"
exit $status
