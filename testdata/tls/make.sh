#!/bin/sh
# Makes the certificates that rcgen cannot. Their keys protect nothing, and they hold from 2020 to 2120.
# It takes OpenSSL 3.0: later releases write version 3 even without extensions.
set -eu
out=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

touch index
cat > config <<END
[signing]
database = index
serial = serial
new_certs_dir = .
policy = names
[names]
commonName = supplied
[authority]
basicConstraints = critical, CA:true
[server]
subjectAltName = IP:127.0.0.1
END

issue() {
  name=$1 key=$2
  shift 2
  openssl req -new -key "$key" -subj "/CN=$name" -out request
  openssl ca -batch -notext -config config -name signing -rand_serial -keyfile ca.key -md sha256 \
    -startdate 20200101000000Z -enddate 21200101000000Z -in request -out "$out/$name.crt" "$@"
}

openssl ecparam -genkey -name secp521r1 -out ca.key
issue p521-ca ca.key -selfsign -extensions authority

openssl ecparam -genkey -name secp521r1 -out "$out/p521.key"
issue p521 "$out/p521.key" -cert "$out/p521-ca.crt" -extensions server

# As MicroK8s issues them.
openssl genrsa -traditional -out "$out/v1.key" 2048
issue v1 "$out/v1.key" -cert "$out/p521-ca.crt"

for curve in prime256v1 secp384r1; do
  openssl ecparam -genkey -name "$curve" -out ca.key
  issue "$curve-ca" ca.key -selfsign -extensions authority
  issue "$curve-sha512" "$out/p521.key" -cert "$out/$curve-ca.crt" -extensions server -md sha512
done
