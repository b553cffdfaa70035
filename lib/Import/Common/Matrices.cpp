//===- Matrices.cpp - Factorisations and solves ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Matrices.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

using Indices = ArrayRef<Scalar>;

Matrices::Matrices(TensorBuilder &b, const Tensor &like, Type element)
    : b(b), batch(b.getSizes(like)), element(element) {
  batch.pop_back_n(2);
}

Scalar Matrices::constant(double value) {
  return convert(b.size(0), getPartType(element)).like(value);
}

std::pair<OpFoldResult, OpFoldResult> Matrices::getSizes(const Tensor &matrix) {
  Sizes sizes = b.getSizes(matrix);
  return {sizes[batch.size()], sizes.back()};
}

Scalar Matrices::read(const Tensor &tensor, Indices indices) {
  SmallVector<Value> all = b.getPositions(std::ssize(batch));
  llvm::append_range(all, indices);
  return b.extract(tensor, all);
}

Number Matrices::at(const Tensor &tensor, Indices indices) {
  return decode(read(tensor, indices), element);
}

Tensor Matrices::makeReal(ArrayRef<OpFoldResult> sizes,
                          function_ref<Scalar(Indices)> formula) {
  Sizes all = batch;
  llvm::append_range(all, sizes);
  return b.generate(all, {}, [&](Indices) {
    return formula(
        llvm::map_to_vector(llvm::seq(std::ssize(batch), std::ssize(all)),
                            [&](int64_t loop) { return b.position(loop); }));
  });
}

Tensor Matrices::make(ArrayRef<OpFoldResult> sizes,
                      function_ref<Number(Indices)> formula) {
  return makeReal(sizes,
                  [&](Indices x) { return encode(formula(x), element); });
}

Tensor Matrices::reduce(const Tensor &tensor, Combiner combiner) {
  return b.reduce(tensor, std::ssize(batch), combiner);
}

Tensor Matrices::sum(const Tensor &terms) {
  return encode(b, decode(b, terms, element).map([&](const Tensor &part) {
    return reduce(part, Combiner::Sum);
  }),
                element);
}

Matrices::Tensors
Matrices::repeat(OpFoldResult count, const Tensors &first,
                 function_ref<Tensors(const Scalar &, const Tensors &)> step) {
  auto toTensors = [](ValueRange values) {
    return llvm::map_to_vector(values,
                               [](Value value) { return Tensor{value}; });
  };
  if (isZeroInteger(count))
    return first;
  auto loop = scf::ForOp::create(
      b, b.size(0), b.size(count), b.size(1), llvm::to_vector_of<Value>(first),
      [&](OpBuilder &, Location, Value counter, ValueRange state) {
        SmallVector<Value> next;
        for (auto [tensor, old] :
             llvm::zip_equal(step(b.size(counter), toTensors(state)), state))
          next.push_back(castValue(b, b.getLoc(), old.getType(), tensor));
        scf::YieldOp::create(b, next);
      });
  return toTensors(loop.getResults());
}

Tensor Matrices::getIdentity(OpFoldResult rows, OpFoldResult columns) {
  return make({rows, columns}, [&](Indices x) {
    return convert(x[0] == x[1], getPartType(element));
  });
}

Tensor Matrices::transpose(const Tensor &matrix, bool conjugates) {
  Tensor swapped =
      b.moveDim(matrix, matrix.getRank() - 1, matrix.getRank() - 2);
  if (!conjugates || !isa<ComplexType>(element))
    return swapped;
  return b.map(swapped, [&](Indices x) {
    return encode(conjugate(decode(x[0], element)), element);
  });
}

Matrices::Cholesky Matrices::factorCholesky(const Tensor &matrix,
                                            bool isLower) {
  OpFoldResult n = getSizes(matrix).first;
  Tensor done =
      repeat(n, {isLower ? matrix : transpose(matrix, true)},
             [&](const Scalar &j, const Tensors &state) {
               Tensor column = make(n, [&](Indices x) {
                 Scalar square = at(state[0], {j, j}).re,
                        root = select(square > 0, sqrt(square), NAN);
                 return select(x[0] == j, Number(root),
                               at(state[0], {x[0], j}) / root);
               });
               return Tensors{make({n, n}, [&](Indices x) {
                 Number old = at(state[0], x), own = at(column, x[0]);
                 return select(x[1] == j, own,
                               select(x[1] > j,
                                      old - own * conjugate(at(column, x[1])),
                                      old));
               })};
             })
          .front();
  Tensor failures =
      reduce(makeReal(n,
                      [&](Indices x) {
                        return toI32(isNan(at(done, {x[0], x[0]}).re));
                      }),
             Combiner::Sum);
  Tensor factor = make({n, n}, [&](Indices x) {
    Number own = at(done, x),
           nan = own.map([](const Scalar &part) { return part.like(NAN); });
    return select(x[0] >= x[1], select(read(failures, {}) == 0, own, nan),
                  constant(0));
  });
  return {isLower ? factor : transpose(factor, true), failures};
}

Tensor Matrices::solveTriangle(const Tensor &matrix, const Tensor &right,
                               Triangle form) {
  if (!form.isOnLeft) {
    form.isOnLeft = true;
    form.isTransposed = !form.isTransposed;
    return transpose(solveTriangle(matrix, transpose(right, false), form),
                     false);
  }
  auto entry = [&](const Scalar &i, const Scalar &j) {
    Number own = form.isTransposed ? at(matrix, {j, i}) : at(matrix, {i, j});
    return form.isConjugated ? conjugate(own) : own;
  };
  auto [n, m] = getSizes(right);
  bool goesDown = form.isLower != form.isTransposed;
  return repeat(n, {right},
                [&](const Scalar &count, const Tensors &state) {
                  Scalar j = goesDown ? count : b.size(n) - 1 - count;
                  Tensor row = make(m, [&](Indices x) {
                    Number own = at(state[0], {j, x[0]});
                    return form.hasUnitDiagonal ? own : own / entry(j, j);
                  });
                  return Tensors{make({n, m}, [&](Indices x) {
                    Number old = at(state[0], x), known = at(row, x[1]);
                    return select(x[0] == j, known,
                                  select(goesDown ? x[0] > j : x[0] < j,
                                         old - entry(x[0], j) * known, old));
                  })};
                })
      .front();
}

Matrices::LU Matrices::factorLU(const Tensor &matrix, bool comparesMagnitudes) {
  auto [m, n] = getSizes(matrix);
  OpFoldResult count = min(b.size(m), b.size(n)).asSize();
  auto getIota = [&](OpFoldResult size) {
    return makeReal(size, [&](Indices x) { return toI32(x[0]); });
  };
  Tensors done = repeat(
      count, {matrix, getIota(count), getIota(m)},
      [&](const Scalar &j, const Tensors &state) {
        Tensor sizes = makeReal(m, [&](Indices x) {
          Number own = at(state[0], {x[0], j});
          return select(x[0] >= j,
                        comparesMagnitudes ? magnitude(own)
                                           : abs(own.re) + abs(own.im()),
                        -1);
        });
        Tensor largest = reduce(sizes, Combiner::Max);
        Tensor pivot =
            reduce(makeReal(m,
                            [&](Indices x) {
                              Scalar size = read(sizes, x);
                              return toI32(select((size == read(largest, {})) |
                                                      isNan(size),
                                                  x[0], b.size(m) - 1));
                            }),
                   Combiner::Min);
        auto swap = [&](const Scalar &i) {
          Scalar other = toIndex(read(pivot, {}));
          return select(i == j, other, select(i == other, j, i));
        };
        Tensor column = make(m, [&](Indices x) {
          Number own = at(state[0], {swap(x[0]), j}),
                 divisor = at(state[0], {swap(j), j});
          return select(areEqual(divisor, constant(0)), own, own / divisor);
        });
        Tensor next = make({m, n}, [&](Indices x) {
          Number own = at(state[0], {swap(x[0]), x[1]}),
                 factor = at(column, x[0]),
                 reduced = own - factor * at(state[0], {swap(j), x[1]});
          return select((x[0] > j) & (x[1] >= j),
                        select(x[1] == j, factor, reduced), own);
        });
        return Tensors{
            next,
            makeReal(count,
                     [&](Indices x) {
                       return select(x[0] == j, read(pivot, {}),
                                     read(state[1], x));
                     }),
            makeReal(m, [&](Indices x) { return read(state[2], swap(x[0])); })};
      });
  Tensor zeros = makeReal(count, [&](Indices x) {
    return toI32(areEqual(at(done[0], {x[0], x[0]}), constant(0)));
  });
  return {done[0], done[1], done[2], reduce(zeros, Combiner::Sum)};
}

std::pair<Tensor, Tensor> Matrices::getLogDeterminant(const LU &lu) {
  OpFoldResult n = getSizes(lu.factors).first;
  Tensor phase =
      repeat(n, {make({}, [&](Indices) { return constant(1); })},
             [&](const Scalar &j, const Tensors &state) {
               return Tensors{make({}, [&](Indices) {
                 Number own =
                     at(state[0], {}) * cmath::sign(at(lu.factors, {j, j}));
                 return select(toIndex(read(lu.pivots, j)) == j, own, -own);
               })};
             })
          .front();
  return {phase, reduce(makeReal(n,
                                 [&](Indices x) {
                                   return log(convert(
                                       magnitude(at(lu.factors, {x[0], x[0]})),
                                       b.getF64Type()));
                                 }),
                        Combiner::Sum)};
}

Tensor Matrices::solve(const LU &lu, const Tensor &right) {
  Tensor permuted =
      b.gather(right, lu.permutation, std::ssize(batch), std::ssize(batch));
  return solveTriangle(
      lu.factors,
      solveTriangle(lu.factors, permuted, {.hasUnitDiagonal = true}),
      {.isLower = false});
}

Tensor Matrices::reflect(const Tensor &matrix, const Tensor &v,
                         const Tensor &scale, bool conjugates) {
  auto [m, n] = getSizes(matrix);
  Tensor terms = make({m, n}, [&](Indices x) {
    return conjugate(at(v, x[0])) * at(matrix, x);
  });
  Tensor sums = sum(terms);
  return make({m, n}, [&](Indices x) {
    Number factor = conjugates ? conjugate(at(scale, {})) : at(scale, {});
    return at(matrix, x) - factor * at(v, x[0]) * at(sums, x[1]);
  });
}

std::pair<Tensor, Tensor> Matrices::factorQR(const Tensor &matrix) {
  auto [m, n] = getSizes(matrix);
  OpFoldResult count = min(b.size(m), b.size(n)).asSize();
  Tensor zeros = make(count, [&](Indices) { return constant(0); });
  Tensors done = repeat(
      count, {matrix, zeros}, [&](const Scalar &j, const Tensors &state) {
        Tensor sizes = makeReal(m, [&](Indices x) {
          return select(x[0] > j, magnitude(at(state[0], {x[0], j})), 0);
        });
        // The squares themselves might overflow.
        Tensor largest = reduce(sizes, Combiner::Max);
        Tensor squares =
            reduce(makeReal(m,
                            [&](Indices x) {
                              Scalar share =
                                  select(read(largest, {}) == 0, constant(0),
                                         read(sizes, x) / read(largest, {}));
                              return share * share;
                            }),
                   Combiner::Sum);
        auto isDone = [&] {
          return (read(largest, {}) == 0) & (at(state[0], {j, j}).im() == 0);
        };
        Tensor diagonal = makeReal({}, [&](Indices) {
          Number first = at(state[0], {j, j});
          Scalar norm = magnitude(
              {magnitude(first), read(largest, {}) * sqrt(read(squares, {}))});
          return select(isDone(), first.re, -copySign(norm, first.re));
        });
        auto getGap = [&] { return at(state[0], {j, j}) - read(diagonal, {}); };
        Tensor scale = make({}, [&](Indices) {
          return select(isDone(), Number(constant(0)),
                        -getGap() / read(diagonal, {}));
        });
        Tensor v = make(m, [&](Indices x) {
          return select((x[0] <= j) | isDone(),
                        Number(convert(x[0] == j, getPartType(element))),
                        at(state[0], {x[0], j}) / getGap());
        });
        Tensor reflected = reflect(state[0], v, scale, /*conjugates=*/true);
        Tensor next = make({m, n}, [&](Indices x) {
          Number own =
              select(x[0] == j, Number(read(diagonal, {})), at(v, x[0]));
          return select((x[0] < j) | (x[1] < j), at(state[0], x),
                        select(x[1] == j, own, at(reflected, x)));
        });
        return Tensors{next, make(count, [&](Indices x) {
                         return select(x[0] == j, at(scale, {}),
                                       at(state[1], x));
                       })};
      });
  return {done[0], done[1]};
}

Tensor Matrices::multiplyReflectors(const Tensor &reflectors,
                                    const Tensor &scales,
                                    OpFoldResult columns) {
  OpFoldResult m = getSizes(reflectors).first,
               count = b.getSizes(scales).back();
  return repeat(count, {getIdentity(m, columns)},
                [&](const Scalar &step, const Tensors &state) {
                  Scalar j = b.size(count) - 1 - step;
                  Tensor v = make(m, [&](Indices x) {
                    return select(x[0] > j, at(reflectors, {x[0], j}),
                                  convert(x[0] == j, getPartType(element)));
                  });
                  return Tensors{reflect(
                      state[0], v,
                      make({}, [&](Indices) { return at(scales, j); }), false)};
                })
      .front();
}
