apiVersion: a.test/v1
kind: A
metadata: {name: a}
base: &a {on: 0644, 1.5: [1e3, -0x1F, ~, 'it''s', "a\tb\n c\u00e9 "]}
merged: {<<: *a, x: !!binary aGk=}
? "long key"
: - |+
    kept

  - >-
    folded
    text
