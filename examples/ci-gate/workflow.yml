# Goes in .github/workflows/. A simulated API answers the calls, so it needs no key and spends nothing.
name: Prompt cache
on: [push, pull_request]
permissions:
  contents: read
jobs:
  cached-prefix:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install anthropic "git+${{ vars.CTXPOLICY_URL }}"
      - name: Record the program's calls
        run: ctxpolicy run --offline --record trace.jsonl -- python app.py
      - name: Fail if the cached prefix broke
        run: ctxpolicy audit trace.jsonl --max-lost 5%
