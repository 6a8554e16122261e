# With $1 `clear`, deletes the JUnit reports that the pattern $2 names, or that are in the folders that it names. With
# `print`, prints each and a NUL. Other files are left alone, so a loose pattern cannot cost a pom.xml.
shopt -s globstar 2> /dev/null
IFS=
for file in $2 $2/*.xml; do
    [ -f "$file" ] || continue
    # By name, since both patterns can match one file.
    case $'\n'$seen in *$'\n'"$file"$'\n'*) continue ;; esac
    seen+=$file$'\n'
    start=
    read -r -d '' -n 4096 start < "$file"
    case $start in *'<testsuite'*) ;; *) continue ;; esac
    if [ "$1" = clear ]; then rm -f -- "$file"; else cat -- "$file" && printf '\0'; fi || exit
done
