nightly_report:
  model: claude-opus-4-5
