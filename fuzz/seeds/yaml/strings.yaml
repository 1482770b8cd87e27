{apiVersion: v1, kind: A, metadata: {name: a}, "k\n": ["a\nb\n", " a\n\n", "- x: y #", [[], {}], 0.5]}
