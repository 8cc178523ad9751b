#!/bin/sh
# Usage: install-from-url.sh URL SHA256 PREFIX PROGRAM
# Makes PREFIX/bin/PROGRAM from a tar archive that holds PROGRAM, or from the program itself.
set -eu
url=$1 prefix=$3 program=$4
wanted=$(printf %s "$2" | tr A-F a-f | tr -d '[:space:]')

fail() {
    echo "$program: $1" >&2
    exit 3
}

[ ${#wanted} -eq 64 ] || fail "its URL is set, so set its _SHA256 variable too, to 64 hex digits."
if [ -x "$prefix/bin/$program" ] && grep -qsxF "$wanted" "$prefix/installed"; then
    exit 0
fi

mkdir -p "$(dirname "$prefix")"
work=$(mktemp -d "$prefix.XXXXXX")
trap 'rm -rf "$work"' EXIT
curl --fail --silent --show-error --location --retry 3 --output "$work/download" --url "$url" ||
    fail "the download failed. Check its URL variable."
found=$(shasum -a 256 <"$work/download" | cut -d' ' -f1)
[ "$found" = "$wanted" ] || fail "the download has SHA-256 $found, not $wanted. Check both variables."

mkdir -p "$work/new/bin" "$work/new/files"
if tar -tf "$work/download" 2>/dev/null | grep -q .; then
    tar -xf "$work/download" -C "$work/new/files"
else
    mv "$work/download" "$work/new/files/$program"
fi
path=$(cd "$work/new" && find files -type f -name "$program" | sort | head -n 1)
[ -n "$path" ] || fail "the archive holds no file of that name. Check its URL variable."
chmod +x "$work/new/$path"
ln -s "../$path" "$work/new/bin/$program"
echo "$wanted" >"$work/new/installed"
rm -rf "$prefix"
mv "$work/new" "$prefix"
