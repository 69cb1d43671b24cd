# rubocop --config adapters/_ruby/rubocop.yml adapters/_ruby adapters/ferrum
AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false

Style/StringLiterals:
  EnforcedStyle: double_quotes

# An adapter is one table, and its session is `s` in every language.
Metrics/ModuleLength:
  Enabled: false
Naming/MethodParameterName:
  AllowedNames: [s, id, op, ws]
