//===- Jacobi.cpp - Eigenvalues and singular values -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Common/Matrices.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::pdev;
using namespace mlir::pdev::frontend;

/// The rows pair up as the players of a tournament, in which all but one take
/// turns in an odd number of `seats`. Each pair gets a rotation.
class Matrices::Round {
public:
  Round(Matrices &m, OpFoldResult n, const Scalar &number, const Scalar &seats)
      : m(m), n(n), number(number), seats(seats) {}

  /// A row that sits out is its own.
  Scalar getPartner(const Scalar &i) const {
    Scalar other =
        select(i == seats, number,
               select(i == number, seats, (number * 2 + seats - i) % seats));
    return select(other < m.b.size(n), other, i);
  }
  /// Finds the rotations that clear a Hermitian matrix's entry between each
  /// pair. `entry` gives it for the pair's first row and second column.
  void aim(function_ref<Scalar(const Scalar &)> diagonal,
           function_ref<Number(const Scalar &, const Scalar &)> entry);
  Tensor mixRows(const Tensor &matrix) const;

private:
  Matrices &m;
  OpFoldResult n;
  Scalar number, seats;
  /// Column i of the rotation has these in row i, and in its partner's.
  Tensor cosines, sines;
};

void Matrices::Round::aim(
    function_ref<Scalar(const Scalar &)> diagonal,
    function_ref<Number(const Scalar &, const Scalar &)> entry) {
  auto getRotation = [&](const Scalar &i) {
    Scalar other = getPartner(i), first = min(i, other), second = max(i, other);
    Number between = entry(first, second);
    Scalar size = magnitude(between), gap = diagonal(second) - diagonal(first),
           tangent = copySign(
               size * 2 / (abs(gap) + magnitude({gap, size * 2})), gap);
    tangent = select((size == 0) | (other == i), m.constant(0),
                     select(other < i, tangent, -tangent));
    Scalar cosine = m.constant(1) / sqrt(tangent * tangent + 1);
    return std::pair(
        cosine, cmath::sign(select(other < i, between, conjugate(between))) *
                    (tangent * cosine));
  };
  cosines = m.makeReal(
      n, [&](ArrayRef<Scalar> x) { return getRotation(x[0]).first; });
  sines =
      m.make(n, [&](ArrayRef<Scalar> x) { return getRotation(x[0]).second; });
}

Tensor Matrices::Round::mixRows(const Tensor &matrix) const {
  return m.make({n, m.getSizes(matrix).second}, [&](ArrayRef<Scalar> x) {
    return m.at(matrix, x) * m.read(cosines, x[0]) +
           conjugate(m.at(sines, x[0])) *
               m.at(matrix, {getPartner(x[0]), x[1]});
  });
}

/// Rounding adds up over the many rotations, so they are in f64.
Matrices Matrices::widen() const {
  Matrices wide = *this;
  wide.element = isa<ComplexType>(element)
                     ? Type(ComplexType::get(b.getF64Type()))
                     : b.getF64Type();
  return wide;
}

Tensor Matrices::findLargest(ArrayRef<OpFoldResult> sizes,
                             function_ref<Scalar(ArrayRef<Scalar>)> size) {
  Tensor all = makeReal(sizes, size);
  return b.reduce(all, b.getLoops(std::ssize(batch), all.getRank()),
                  Combiner::Max);
}

Matrices::Tensors
Matrices::sweep(OpFoldResult n, const Tensors &first,
                function_ref<Tensor(const Tensors &)> isOpen,
                function_ref<Tensors(Round &, const Tensors &)> step) {
  // It converges quadratically, and takes about ten sweeps.
  constexpr int maxSweeps = 60;
  auto getTensors = [](ValueRange state) {
    return llvm::map_to_vector(state.drop_back(),
                               [](Value x) { return Tensor{x}; });
  };
  auto start = llvm::to_vector_of<Value>(first);
  start.push_back(b.size(0));
  auto loop = scf::WhileOp::create(
      b, ValueRange(start).getTypes(), start,
      [&](OpBuilder &, Location, ValueRange state) {
        Tensor open = isOpen(getTensors(state));
        Scalar anyIsOpen = b.extract(
            b.reduce(open, b.getLoops(0, open.getRank()), Combiner::Max), {});
        scf::ConditionOp::create(
            b, anyIsOpen & (b.size(state.back()) < maxSweeps), state);
      },
      [&](OpBuilder &, Location, ValueRange state) {
        Scalar seats = (b.size(n) - 1) | 1;
        auto next = llvm::to_vector_of<Value>(
            repeat(max(seats, 0).asSize(), getTensors(state),
                   [&](const Scalar &number, const Tensors &old) {
                     Round round(*this, n, number, seats);
                     return step(round, old);
                   }));
        next.push_back(b.size(state.back()) + 1);
        scf::YieldOp::create(b, next);
      });
  return getTensors(loop.getResults());
}

std::pair<Tensor, Tensor> Matrices::findEigenvectors(const Tensor &matrix,
                                                     bool isLower) {
  using X = ArrayRef<Scalar>;
  Matrices wide = widen();
  OpFoldResult n = getSizes(matrix).first;
  Tensor whole = wide.make({n, n}, [&](X x) {
    Number own = at(matrix, x);
    return select(x[0] == x[1], Number(own.re),
                  select(isLower ? x[0] > x[1] : x[0] < x[1], own,
                         conjugate(at(matrix, {x[1], x[0]}))));
  });
  Tensor largest =
      findLargest({n, n}, [&](X x) { return magnitude(wide.at(whole, x)); });
  double precision = getPartType(element).isF32() ? 1e-10 : 1e-17;

  // The state is the matrix, and the adjoint of the eigenvectors.
  auto isOpen = [&](const Tensors &state) {
    Tensor rest = findLargest({n, n}, [&](X x) {
      return select(x[0] != x[1], magnitude(wide.at(state[0], x)), 0);
    });
    return b.map({rest, largest}, [&](X x) { return x[0] > x[1] * precision; });
  };
  auto rotate = [&](Round &round, const Tensors &state) {
    round.aim([&](const Scalar &i) { return wide.at(state[0], {i, i}).re; },
              [&](const Scalar &i, const Scalar &j) {
                return wide.at(state[0], {i, j});
              });
    Tensor mixed = round.mixRows(wide.transpose(round.mixRows(state[0]), true));
    Tensor next = wide.make({n, n}, [&](X x) {
      return select((x[0] != x[1]) & (round.getPartner(x[0]) == x[1]),
                    Number(wide.constant(0)), wide.at(mixed, x));
    });
    return Tensors{next, round.mixRows(state[1])};
  };
  Tensors done = wide.sweep(n, {whole, wide.getIdentity(n, n)}, isOpen, rotate);

  Tensor diagonal = makeReal(n, [&](X x) {
    return select(read(largest, {}) < INFINITY,
                  wide.at(done[0], {x[0], x[0]}).re, NAN);
  });
  auto [values, order] =
      b.sort(diagonal, std::ssize(batch), /*isDescending=*/false);
  Tensor vectors = make({n, n}, [&](X x) {
    Number own =
        conjugate(wide.at(done[1], {toIndex(read(order, x[1])), x[0]}));
    return select(read(largest, {}) < INFINITY, own, wide.constant(NAN));
  });
  return {b.convert(values, getPartType(element)), vectors};
}

/// Hestenes' method rotates the columns until they are orthogonal. A QR
/// factorisation then completes those that are zero.
Matrices::SVD Matrices::factorSVD(const Tensor &matrix, bool isFull) {
  using X = ArrayRef<Scalar>;
  if (ArrayRef<int64_t> shape = matrix.getShape().take_back(2);
      shape[0] < shape[1]) {
    SVD tall = factorSVD(transpose(matrix, true), isFull);
    return {transpose(tall.rightAdjoint, true), tall.values,
            transpose(tall.left, true)};
  }
  Matrices wide = widen();
  auto [m, n] = getSizes(matrix);
  // The squares of the given entries might overflow.
  Tensor scale = findLargest({m, n}, [&](X x) {
    return max(convert(magnitude(at(matrix, x)), b.getF64Type()),
               std::numeric_limits<double>::min());
  });
  Tensor adjoint = wide.make({n, m}, [&](X x) {
    return conjugate(at(matrix, {x[1], x[0]})).map([&](const Scalar &part) {
      return convert(part, b.getF64Type()) / read(scale, {});
    });
  });
  auto multiplyRows = [&](const Tensor &rows,
                          function_ref<Scalar(const Scalar &)> getOther) {
    return wide.sum(wide.make({m, n}, [&](X x) {
      return wide.at(rows, {x[1], x[0]}) *
             conjugate(wide.at(rows, {getOther(x[1]), x[0]}));
    }));
  };
  auto getSquares = [&](const Tensor &rows) {
    return multiplyRows(rows, [](const Scalar &i) { return i; });
  };

  // The state is the adjoint of the columns and of the right vectors, and for
  // each row the rounds since it last was far from orthogonal to its partner.
  auto isOpen = [&](const Tensors &state) {
    return makeReal(
        n, [&](X x) { return toIndex(read(state[2], x)) <= b.size(n); });
  };
  auto rotate = [&](Round &round, const Tensors &state) {
    Tensor squares = getSquares(state[0]),
           products = multiplyRows(
               state[0], [&](const Scalar &i) { return round.getPartner(i); });
    round.aim(
        [&](const Scalar &i) { return wide.at(squares, i).re; },
        [&](const Scalar &i, const Scalar &) { return wide.at(products, i); });
    Tensor ages = makeReal(n, [&](X x) {
      Scalar other = round.getPartner(x[0]),
             limit = sqrt(wide.at(squares, x).re * wide.at(squares, other).re) *
                     1e-12;
      // A row of rounding errors never becomes orthogonal.
      Scalar isFar = (other != x[0]) &
                     (magnitude(wide.at(products, x)) > max(limit, 1e-40));
      return select(isFar, toI32(b.size(0)), read(state[2], x) + 1);
    });
    return Tensors{round.mixRows(state[0]), round.mixRows(state[1]), ages};
  };
  Tensors done = wide.sweep(n,
                            {adjoint, wide.getIdentity(n, n),
                             makeReal(n, [&](X) { return toI32(b.size(0)); })},
                            isOpen, rotate);

  Tensor squares = getSquares(done[0]);
  auto [values, order] =
      b.sort(makeReal(n,
                      [&](X x) {
                        return sqrt(wide.at(squares, x).re) * read(scale, {});
                      }),
             std::ssize(batch), /*isDescending=*/true);
  auto getSorted = [&](const Tensor &rows, const Scalar &i, const Scalar &j) {
    return wide.at(rows, {toIndex(read(order, i)), j});
  };
  auto [reflectors, scales] = wide.factorQR(wide.make(
      {m, n}, [&](X x) { return conjugate(getSorted(done[0], x[1], x[0])); }));
  OpFoldResult columns = isFull ? m : n;
  Tensor basis = wide.multiplyReflectors(reflectors, scales, columns);
  Tensor left = make({m, columns}, [&](X x) { return wide.at(basis, x); });
  Tensor right = make({n, n}, [&](X x) {
    Number own = getSorted(done[1], x[0], x[1]);
    return select(wide.at(reflectors, {x[0], x[0]}).re < 0, -own, own);
  });
  return {left, b.convert(values, getPartType(element)), right};
}
