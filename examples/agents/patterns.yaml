# rltool ask "What is 48213 * 977?" --config examples/agents/patterns.yaml
agent: desk

agents:
  desk:
    pattern: router
    routes:
      - {intent: sums, agent: careful, keywords: ["*", "how many", "total"]}
      - {intent: prose, agent: writer, keywords: [write, explain]}
    agent: cot # below a confidence of 0.6
  careful: {pattern: vote, agent: react, samples: 3}
  writer:
    pattern: reflect
    tools: []
    rounds: 2
    prompts:
      revise: "An editor says:\n{critique}\n\nWrite it again, and shorter."

guards:
  - {kind: personal_data}
  - {kind: toxicity}
