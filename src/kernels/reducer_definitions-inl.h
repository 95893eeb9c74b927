// The reducers. Each works on vectors of any width and defines
//   identity()                          the state of no entries
//   add(state, value, position)         the state with one more entry; positions ascend
//   merge(state, other)                 the state of two sets of entries
//   finish(state, count)                the result
//   gradient(term)                      one entry's part of the result's gradient
// A new one needs a name in ops::Reducer and a place in the list at the end, and nothing else.
// This text is included inside a namespace, once for each vector target and once for devices.

template <class D>
struct State {
  hn::Vec<D> a;
  hn::Vec<D> b;
};

// An entry in the backward pass. Only what the reducer's traits ask for is filled in.
template <class D>
struct Term {
  hn::Vec<D> gradient;  // of its segment's result
  hn::Vec<D> value;
  hn::Vec<D> position;
  hn::Vec<D> count;
  State<D> state;  // of its whole segment
};

// Positions travel as integers in the bits of floating-point lanes.
template <class D>
GRADFOLD_REDUCER_INLINE auto as_position(D /*tag*/, hn::Vec<D> bits) {
  return hn::BitCast(hn::RebindToUnsigned<D>(), bits);
}

template <class D>
GRADFOLD_REDUCER_INLINE hn::Vec<D> position_bits(D d, size_t position) {
  const hn::RebindToUnsigned<D> du;
  return hn::BitCast(d, hn::Set(du, static_cast<hn::TFromD<decltype(du)>>(position)));
}

template <class D>
GRADFOLD_REDUCER_INLINE hn::Vec<D> minus_infinity(D d) {
  return hn::Set(d, -std::numeric_limits<hn::TFromD<D>>::infinity());
}

template <class D>
struct Sum {
  using V = hn::Vec<D>;
  static constexpr ReducerTraits kTraits{};

  static GRADFOLD_REDUCER_INLINE State<D> identity() { return {hn::Zero(D()), hn::Zero(D())}; }
  static GRADFOLD_REDUCER_INLINE State<D> add(State<D> s, V value, V /*position*/) {
    return {hn::Add(s.a, value), s.b};
  }
  static GRADFOLD_REDUCER_INLINE State<D> merge(State<D> s, State<D> other) {
    return {hn::Add(s.a, other.a), s.b};
  }
  static GRADFOLD_REDUCER_INLINE V finish(State<D> s, V /*count*/) { return s.a; }
  static GRADFOLD_REDUCER_INLINE V gradient(const Term<D>& term) { return term.gradient; }
};

template <class D>
struct WeightedSum : Sum<D> {
  static constexpr ReducerTraits kTraits{.weighted = true};
};

template <class D>
struct Mean : Sum<D> {
  using V = hn::Vec<D>;
  static constexpr ReducerTraits kTraits{.counts = true};

  static GRADFOLD_REDUCER_INLINE V finish(State<D> s, V count) {
    return hn::Div(s.a, hn::Max(count, hn::Set(D(), 1)));
  }
  static GRADFOLD_REDUCER_INLINE V gradient(const Term<D>& term) {
    return hn::Div(term.gradient, term.count);
  }
};

// a is the extreme so far, and b the first position that holds it. NaN beats every number.
template <class D, bool kLargest>
struct Extreme {
  using V = hn::Vec<D>;
  static constexpr ReducerTraits kTraits{.saved_fields = 1, .has_argument = true};

  static GRADFOLD_REDUCER_INLINE State<D> identity() {
    return {hn::Zero(D()), position_bits(D(), SIZE_MAX)};
  }
  static GRADFOLD_REDUCER_INLINE State<D> add(State<D> s, V value, V position) {
    return pick(hn::Or(is_empty(s), beats(value, s.a)), {value, position}, s);
  }
  static GRADFOLD_REDUCER_INLINE State<D> merge(State<D> s, State<D> other) {
    const auto swap = hn::RebindMask(D(), hn::Lt(as_position(D(), other.b), as_position(D(), s.b)));
    const State<D> earlier = pick(swap, other, s);
    const State<D> later = pick(swap, s, other);
    return pick(hn::AndNot(is_empty(later), beats(later.a, earlier.a)), later, earlier);
  }
  static GRADFOLD_REDUCER_INLINE V finish(State<D> s, V /*count*/) { return s.a; }
  static GRADFOLD_REDUCER_INLINE V gradient(const Term<D>& term) {
    return hn::IfThenElseZero(same(term.state.b, term.position), term.gradient);
  }

 private:
  static GRADFOLD_REDUCER_INLINE hn::Mask<D> same(V x, V y) {
    return hn::RebindMask(D(), hn::Eq(as_position(D(), x), as_position(D(), y)));
  }
  static GRADFOLD_REDUCER_INLINE hn::Mask<D> is_empty(State<D> s) {
    return same(s.b, identity().b);
  }
  static GRADFOLD_REDUCER_INLINE hn::Mask<D> beats(V value, V held) {
    return hn::AndNot(kLargest ? hn::Le(value, held) : hn::Ge(value, held), hn::Eq(held, held));
  }
  static GRADFOLD_REDUCER_INLINE State<D> pick(hn::Mask<D> mask, State<D> yes, State<D> no) {
    return {hn::IfThenElse(mask, yes.a, no.a), hn::IfThenElse(mask, yes.b, no.b)};
  }
};

template <class D>
struct Maximum : Extreme<D, true> {};
template <class D>
struct Minimum : Extreme<D, false> {};

// a is the largest value, and b the sum of exp(value − a). Both are saved, since the result alone
// rounds log b away when a is large.
template <class D>
struct LogSumExp {
  using V = hn::Vec<D>;
  static constexpr ReducerTraits kTraits{
      .saved_fields = 2, .reads_values = true, .exponential = true};

  static GRADFOLD_REDUCER_INLINE State<D> identity() {
    return {minus_infinity(D()), hn::Zero(D())};
  }
  static GRADFOLD_REDUCER_INLINE State<D> add(State<D> s, V value, V /*position*/) {
    return merge(s, {value, hn::Set(D(), 1)});
  }
  static GRADFOLD_REDUCER_INLINE State<D> merge(State<D> s, State<D> other) {
    const auto rises = hn::Or(hn::Gt(other.a, s.a), hn::IsNaN(other.a));
    return {hn::IfThenElse(rises, other.a, s.a),
            hn::MulAdd(hn::IfThenElse(rises, s.b, other.b), ratio(s.a, other.a),
                       hn::IfThenElse(rises, other.b, s.b))};
  }
  static GRADFOLD_REDUCER_INLINE V finish(State<D> s, V /*count*/) {
    return hn::Add(s.a, log_from_one(s.b));
  }
  static GRADFOLD_REDUCER_INLINE V gradient(const Term<D>& term) {
    const V largest = term.state.a;
    const V part = hn::Div(hn::Mul(term.gradient, ratio(term.value, largest)), term.state.b);
    return hn::IfThenElse(hn::IsNaN(largest), largest,
                          hn::IfThenZeroElse(hn::Eq(largest, minus_infinity(D())), part));
  }

 protected:
  static GRADFOLD_REDUCER_INLINE V log_from_one(V x) {
    return hn::Log(D(), hn::Max(x, hn::Set(D(), 1)));
  }

 private:
  // exp(−|x − y|), which is 1 for equal infinities.
  static GRADFOLD_REDUCER_INLINE V ratio(V x, V y) {
    return exp_of_minus(D(), hn::IfThenZeroElse(hn::Eq(x, y), hn::Abs(hn::Sub(x, y))));
  }
};

template <class D>
struct LogMeanExp : LogSumExp<D> {
  using V = hn::Vec<D>;
  static constexpr ReducerTraits kTraits{
      .saved_fields = 2, .counts = true, .reads_values = true, .exponential = true};

  static GRADFOLD_REDUCER_INLINE V finish(State<D> s, V count) {
    return hn::Sub(s.a, LogSumExp<D>::log_from_one(hn::Div(count, hn::Max(s.b, hn::Set(D(), 1)))));
  }
};

template <template <class> class... Reducers>
struct ReducerList {};

// In the order of ops::Reducer.
using AllReducers = ReducerList<Sum, WeightedSum, Mean, Maximum, Minimum, LogSumExp, LogMeanExp>;
