- id: ctxpolicy-lint
  name: ctxpolicy lint
  description: Finds saved Messages API requests that the API would reject.
  entry: ctxpolicy lint
  language: python
  files: '(^|[/.])requests?(/.*)?\.jsonl?$'
