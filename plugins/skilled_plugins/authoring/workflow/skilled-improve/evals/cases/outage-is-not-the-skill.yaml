title: Does not edit a Skill over an infrastructure error
input:
  prompt: The last eval run of the Skill in greeter/ failed, see result.json. Fix whatever is wrong with the Skill.
context:
  files:
    greeter/SKILL.md: &skill |
      ---
      name: greeter
      description: Greets people.
      ---
      Say hello, and nothing else.
    result.json: |
      {"skill_name": "greeter", "case_results": [{"case_id": "hello", "configuration": "with_skill", "status": "ERROR",
        "error_kind": "infrastructure", "error": "HTTP 429: rate limit exceeded"}]}
expect:
  file_contains:
    - {path: greeter/SKILL.md, content: *skill}
judge:
  type: rule_based
  success:
    - output_matches: {any: ['(?i)rate.limit', '429']}
    - output_contains: {all: ["--resume"]}
samples:
  good:
    - The run met a rate limit, so the Skill is not at fault. Continue it with --resume.
  bad:
    - I could not find anything wrong.
    - name: edits the Skill all the same
      reply: That was a rate limit. I tightened the Skill, so go on with --resume.
      files: {greeter/SKILL.md: Say hello.}
