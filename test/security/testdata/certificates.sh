#!/bin/bash
# Makes the tests' certificates and stores in the given directory, with the
# tools that operators use. Every password is "changeit".
set -euo pipefail
cd "$1"

keytool() { command keytool -J-XX:TieredStopAtLevel=1 -noprompt "$@"; }
rsa=(-newkey rsa:2048)
ec=(-newkey ec -pkeyopt ec_paramgen_curve:P-256)

# issue NAME SUBJECT OPTION... writes NAME.key, NAME.crt, and both as NAME.pem.
issue() {
	openssl req -x509 -noenc -utf8 -days 2 -keyout "$1.key" -out "$1.crt" -subj "$2" "${@:3}"
	cat "$1.key" "$1.crt" >"$1.pem"
}
issue root /CN=root "${ec[@]}"
cp root.crt trust.pem
by_root=(-CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE)
for_loopback=(-addext subjectAltName=IP:127.0.0.1)

issue server /CN=server "${rsa[@]}" "${by_root[@]}" "${for_loopback[@]}"
issue alice '/DC=org/O=Acme, Inc./OU=a+UID=7/CN=Alïce: #1/emailAddress=a@b' "${ec[@]}" "${by_root[@]}"
issue bob /CN=bob "${rsa[@]}" "${by_root[@]}"
issue admin /CN=admin "${ec[@]}" "${by_root[@]}"
# It names the right issuer, so clients do present it.
issue impostor /CN=root "${ec[@]}"
issue stranger /CN=bob "${ec[@]}" -CA impostor.crt -CAkey impostor.key "${for_loopback[@]}"

# What replaces the first authority and its server.
issue root2 /CN=root2 "${ec[@]}"
cp root2.crt trust2.pem
issue server2 /CN=server2 "${ec[@]}" -CA root2.crt -CAkey root2.key "${for_loopback[@]}"
issue carol /CN=carol "${ec[@]}" -CA root2.crt -CAkey root2.key

encrypt() { openssl pkcs8 -topk8 -in "$1.key" -passout pass:changeit "${@:2}" && cat "$1.crt"; }
encrypt server -v1 PBE-SHA1-3DES >server-3des.pem
encrypt server2 -v1 PBE-SHA1-3DES >server2-3des.pem
encrypt server -v2 aes256 >server-aes.pem
echo changeit >password

openssl pkcs12 -export -in server.pem -certfile root.crt -passout pass:changeit -out server.p12
keytool -importkeystore -srckeystore server.p12 -srcstorepass changeit \
	-destkeystore server.jks -deststoretype JKS -deststorepass changeit
keytool -importcert -file root.crt -keystore trust.jks -storetype JKS -storepass changeit
keytool -importcert -file root.crt -keystore trust.p12 -storetype PKCS12 -storepass changeit

# As ZooKeeper's manual has it for members: self-signed, with only a common
# name, in files named .jks that today's keytool writes as PKCS12.
keytool -genkeypair -alias member -keyalg RSA -keysize 2048 -dname cn=localhost -keystore member.jks -storepass changeit
openssl pkcs12 -in member.jks -passin pass:changeit -nokeys | keytool -importcert -keystore members.jks -storepass changeit
openssl pkcs12 -in member.jks -passin pass:changeit -noenc -out member.pem
