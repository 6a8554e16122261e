// Stands in for the verifier: it tries the feature's step itself, whatever the coder's tests say.
const prompt = process.argv[2];
const [file, input, expected] = {
  F1: ["words", "a b, c", '["a","b","c"]'],
  F2: ["count", "The the", '{"the":2}'],
  F3: ["top", "a b b", '"b"'],
}[prompt.match(/The work: (\w+)/)[1]];

const found = JSON.stringify(require(`../${file}`)(input));
const ok = found === expected;
const steps = [{ step: `"${input}" gives ${expected}`, ok, evidence: `it gave ${found}` }];
const token = prompt.match(/TOKEN is (\w+)/)[1];
console.log(`<ralph-verdict>${JSON.stringify({ token, verdict: ok ? "pass" : "fail", steps })}</ralph-verdict>`);
