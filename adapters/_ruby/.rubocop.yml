# From the project's root: rubocop --config adapters/_ruby/.rubocop.yml adapters
AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false

Style/StringLiterals:
  EnforcedStyle: double_quotes

# An adapter is one table, and `s` is the session in each of its rows.
Metrics/ModuleLength:
  Enabled: false

Naming/MethodParameterName:
  AllowedNames: [s, x, y, id, op, ws]
