tenants:
  - {name: retail, namespaces: [shop]}
exceptions:
  - {rule: vm-grace-period, namespace: shop, name: excepted, reason: imported}
