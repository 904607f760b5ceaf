AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false
  Exclude:
    - ".tools/**/*"
    - "target/**/*"
    - "fuzz/target/**/*"
    - "**/node_modules/**/*"

Layout/LineLength:
  Max: 120

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

Style/Documentation:
  Exclude:
    - "adapters/ruby/test/**/*"
    - "examples/**/*_test.rb"
    - "tests/**/*"

Metrics/AbcSize:
  Max: 25

Metrics/MethodLength:
  Max: 18

# A topology is one block.
Metrics/BlockLength:
  Exclude:
    - "**/*.gemspec"
    - "examples/*/topology.rb"

Metrics/ClassLength:
  Max: 200

Metrics/CyclomaticComplexity:
  Max: 9

Metrics/PerceivedComplexity:
  Max: 9

Metrics/ParameterLists:
  CountKeywordArgs: false

# Tests define small components in Class.new blocks.
Lint/NestedMethodDefinition:
  Exclude:
    - "adapters/ruby/test/**/*"
