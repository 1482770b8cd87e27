#!/bin/sh
# Installs one release of keelson, once its archive has passed its checksum. The GitHub Action runs this too.
set -eu

usage='usage: install.sh --version X.Y.Z --from URL_OR_FOLDER [--sha256 DIGEST] [--to FOLDER]'

# fail MESSAGE [HINT]
fail() {
    printf 'error: %s\n' "$1" >&2
    [ $# -lt 2 ] || printf 'hint: %s\n' "$2" >&2
    exit 1
}

# matches TEXT REGEX, as a whole. grep alone would be content with one line of several.
matches() {
    printf '%s' "$1" | tr '\n' ' ' | grep -Eqx "$2"
}

# fetch FILE, into the working folder
fetch() {
    case $from in
        *://*)
            curl --fail --silent --show-error --location --proto-redir =https --retry 3 --connect-timeout 30 \
                --max-time 600 --output "$work/$1" "${from%/}/$1"
            ;;
        *) cat <"$from/$1" >"$work/$1" ;;
    esac
}

sha256() {
    if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

version='' from='' expected='' to=''
while [ $# -gt 0 ]; do
    flag=${1%%=*}
    case $1 in
        -h | --help) echo "$usage" && exit ;;
        --*=*) value=${1#*=} ;;
        *) value=${2-} && { [ $# -eq 1 ] || shift; } ;;
    esac
    case $flag in
        --version) version=$value ;;
        --from) from=${value#file://} ;;
        --sha256) expected=${value#sha256:} ;;
        --to) to=$value ;;
        *) fail "unknown argument '$flag'" "$usage" ;;
    esac
    case $value in '' | --*) fail "$flag needs a value" "$usage" ;; esac
    shift
done
[ -n "$version" ] || fail "--version is missing" "$usage"
[ -n "$from" ] || fail "--from is missing" "$usage"
to=${to:-$HOME/.local/bin}
version=${version#v}

matches "$version" '[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?' ||
    fail "'$version' is not an exact version" "name one release, such as 0.1.1"
case $from in
    https://*) ;;
    *://*)
        matches "$from" 'http://(127\.0\.0\.1|localhost)(:[0-9]+)?(/.*)?' ||
            fail "--from has to be an https URL or a folder" "plain http is taken only from this machine"
        ;;
esac

system="$(uname -s) $(uname -m)"
case $system in
    'Linux x86_64') target=x86_64-unknown-linux-gnu ;;
    'Linux aarch64') target=aarch64-unknown-linux-gnu ;;
    'Darwin x86_64') target=x86_64-apple-darwin ;;
    'Darwin arm64') target=aarch64-apple-darwin ;;
    *) fail "there is no archive for $system" "there are some for Linux and macOS, on x86-64 and ARM64" ;;
esac
archive=keelson-$target.tar.gz

# Beside its destination, so that one rename installs the program whole.
[ ! -d "$to/keelson" ] || fail "$to/keelson is a folder" "choose another place with --to"
{ mkdir -p "$to" && work=$(mktemp -d "$to/.keelson.XXXXXX"); } ||
    fail "cannot write to $to" "choose another folder with --to"
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM

fetch "$archive" || fail "cannot get $archive" "check that the release $version exists, and that --from leads to its files"

origin=pinned
if [ -z "$expected" ]; then
    origin=published
    fetch "$archive.sha256" ||
        fail "cannot get $archive.sha256, so the archive cannot be verified" "if you know its digest, pass --sha256"
    expected=$(awk '{ sub(/\r$/, ""); print $1; exit }' "$work/$archive.sha256")
fi
expected=$(printf '%s' "$expected" | tr A-F a-f)
matches "$expected" '[0-9a-f]{64}' || fail "the $origin checksum of $archive is not a SHA-256 of 64 hex digits"
actual=$(sha256 <"$work/$archive")
[ "$actual" = "$expected" ] ||
    fail "$archive has the SHA-256 $actual, but the $origin one is $expected" \
        "it is damaged, has been replaced, or is of another version or platform; nothing was installed"

tar -xzOf - "keelson-$target/keelson" <"$work/$archive" >"$work/keelson" || fail "cannot unpack keelson from $archive"
chmod 755 "$work/keelson"
reported=$("$work/keelson" --version) ||
    fail "the program in $archive does not run here" "on Linux it needs glibc 2.35 or later; otherwise build from source"
[ "$reported" = "keelson $version" ] ||
    fail "$archive holds $reported, not $version" "--from has to lead to the files of that release"

mv -f "$work/keelson" "$to/keelson"
echo "Installed keelson $version in $to. Its archive has the $origin SHA-256 $actual."
