// Has Jest and Vitest write their results as JSON. Node loads it before any program.

const fs = require("node:fs");

const folder = process.env.RINGBACK_REPORTS;
const program = folder && fs.existsSync(process.argv[1] ?? "") ? fs.realpathSync(process.argv[1]) : "";
const isJest = /\/jest(-cli)?\/bin\/jest\.js$/.test(program);
const given = process.argv.slice(2);

if ((isJest || program.endsWith("/vitest/vitest.mjs")) && !given.some((word) => /^--(outputFile(=|$)|$)/.test(word))) {
  delete process.env.RINGBACK_REPORTS;
  const selection = JSON.parse(fs.readFileSync(`${folder}/selection.json`));
  const report = `${folder}/${process.pid}.json`;
  fs.writeFileSync(report, ""); // It shows that the runner was reached, even if that finds no test.
  const hasReporter = given.some((word) => word.startsWith("--reporter"));
  const options = isJest
    ? ["--json", `--outputFile=${report}`]
    : [...(hasReporter ? [] : ["--reporter=default"]), "--reporter=json", `--outputFile.json=${report}`];
  // More names would add to those that the check gives, and so run tests that it does not.
  const namesTests = given.some((word, at) => !/^(-|run$)/.test(word) && !/^(-c|--config)$/.test(given[at - 1]));
  const files = namesTests ? [] : Object.keys(selection.files).map((file) => require("node:path").relative(".", file));
  process.argv.push(...options, ...files.map((file) => (isJest ? file.replace(/[^\w/]/g, "\\$&") : file)));
}
