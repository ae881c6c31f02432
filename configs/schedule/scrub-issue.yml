# A GitHub Actions workflow. It scrubs an issue when that is opened or labelled, and writes its card to the job's
# summary. It posts nothing, and its token could not. Copy it to .github/workflows/, and set the repository's variable
# TORCHSCRUB to what pip should install, such as git+https://github.com/OWNER/torchscrub@COMMIT.
name: Scrub an issue

on:
  issues:
    types: [opened, labeled]

permissions:
  issues: read

# A report that is opened with five labels is scrubbed once.
concurrency:
  group: scrub-${{ github.event.issue.number }}
  cancel-in-progress: true

jobs:
  scrub:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - name: Install torchscrub
        env:
          TORCHSCRUB: ${{ vars.TORCHSCRUB }}
        run: pipx install "$TORCHSCRUB"
      - name: Allow the sandbox its user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Scrub the issue
        # Of the event it takes only the number. torchscrub fetches the text, and runs its code in the sandbox.
        env:
          GITHUB_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.issue.number }}
        run: |
          torchscrub scrub "$NUMBER" --repo "$GITHUB_REPOSITORY" --releases 2.10,2.13,latest \
            --reverify --no-minimize --markdown >> "$GITHUB_STEP_SUMMARY" 2> "$RUNNER_TEMP/progress.log" || status=$?
          # The runner obeys a line of the log that starts with two colons, and a message may quote an issue.
          sed 's/^/| /; s/##\[/# #[/g' "$RUNNER_TEMP/progress.log"
          exit "${status:-0}"
