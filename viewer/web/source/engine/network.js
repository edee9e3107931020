// Running a network's program, which program.py has made, on one observation at a time.

/** @import { Data, Operand, Step } from "../types.js" */
import { ELEMENTWISE, REDUCTIONS, dot } from "./operators.js";

/**
 * Do one step's arithmetic.
 * @param {Step} step
 * @param {Float64Array} result
 * @param {Float64Array[]} operands
 */
function compute({ operator, width = 1, batch = 1 }, result, [a, b = a, c = a]) {
  if (operator === "dot") {
    dot(result, a, b, width, batch);
  } else if (operator === "pick") {
    for (let i = 0; i < result.length; i++) result[i] = a[i * width + b[i]];
  } else if (operator in REDUCTIONS) {
    const reduce = REDUCTIONS[operator];
    for (let i = 0; i < result.length; i++) {
      result[i] = reduce(a.subarray(i * width, (i + 1) * width));
    }
  } else {
    const apply = ELEMENTWISE[operator];
    for (let i = 0; i < result.length; i++) result[i] = Number(apply(a[i], b[i], c[i]));
  }
}

export class Network {
  /**
   * @param {Data} data
   * @param {number} number
   */
  constructor(data, number) {
    const { program, constants, example } = data.networks[number];
    const { size, inputs, outputs, places, steps } = data.programs[program];
    this.arrays = data.arrays;
    this.values = new Float64Array(size);
    places.forEach((place, i) => this.values.set(data.arrays[constants[i]], place));
    this.inputs = inputs.map((input) => this.readerOf(input)());
    this.outputs = outputs.map((output) => this.readerOf(output));
    this.steps = steps.map((step) => ({
      step,
      result: this.readerOf(step.result)(),
      operands: step.operands.map((operand) => this.readerOf(operand)),
    }));
    this.check(data.arrays[example[0]], data.arrays[example[1]]);
  }

  /**
   * Return a function that gives an operand's present values.
   * @param {Operand} operand
   * @returns {() => Float64Array}
   */
  readerOf(operand) {
    const { values } = this;
    if ("at" in operand) {
      const run = values.subarray(operand.at, operand.at + operand.length);
      return () => run;
    }
    const table = this.arrays[operand.table];
    const gathered = new Float64Array(table.length);
    return () => {
      for (let i = 0; i < table.length; i++) gathered[i] = values[table[i]];
      return gathered;
    };
  }

  /**
   * Return the scores of stay, up and down with any value after them, and the next memory.
   * @param {ArrayLike<number>} obs
   * @param {Float64Array} [memory] Leave it out at the serve.
   */
  run(obs, memory) {
    this.inputs[0].set(obs);
    this.inputs[1]?.fill(0).set(memory ?? []);
    for (const { step, result, operands } of this.steps) {
      const given = operands.map((read) => read());
      compute(step, result, given);
      if (step.single) {
        for (let i = 0; i < result.length; i++) result[i] = Math.fround(result[i]);
      }
    }
    return this.outputs.map((read) => read().slice());
  }

  /**
   * Refuse to play if the network does not give what it gave in Python.
   * @param {ArrayLike<number>} obs
   * @param {ArrayLike<number>} expected
   */
  check(obs, expected) {
    const [scores] = this.run(obs);
    const agrees = scores.every(
      (score, i) =>
        score === expected[i] || Math.abs(score - expected[i]) < 1e-3 * (1 + Math.abs(score)),
    );
    if (!agrees) throw new Error("A network gives other numbers here than it did in Python.");
  }
}
