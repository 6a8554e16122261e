agent: {command: bash script/agent.sh}
protect: [script]
