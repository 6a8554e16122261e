status=0
expect() {
  found=$(bash slug.sh "$1")
  [[ $found == "$2" ]] || { echo "slug '$1': expected '$2', got '$found'"; status=1; }
}
expect 'hello' 'hello'
expect 'Hello World' 'hello-world'
expect ' Ready, set... go! ' 'ready-set-go'
exit $status
