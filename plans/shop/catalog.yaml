apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: catalogs.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: Catalog, plural: catalogs}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [currency]
              properties:
                currency: {type: string, pattern: "^[A-Z]{3}$"}
                products:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, cents]
                    properties:
                      name: {type: string}
                      cents: {type: integer, minimum: 1}
---
apiVersion: shop.example.com/v1
kind: Catalog
metadata:
  name: chandlery
spec:
  currency: EUR
  products:
    - {name: rope, cents: 1250}
    - {name: lantern, cents: 4900}
