"""What a program may use beyond numbers and arrays. `grammar.Feature` explains the form.

In a change, `$value` is a float, `$small` an int and `$values` a new array.
"""

from tools.fuzz.capture.grammar import Feature

GLOBALS = Feature(
    world="""
        gain = 0.5
        ticks = 0
        dirty = False
        field = np.linspace(-1.0, 1.0, 6)
        def tick(v):
            global ticks, gain
            ticks += 1
            if v > gain:
                gain = 0.5 * (gain + v)
            return gain
        def relax(v):
            global field
            field = 0.5 * field + v
    """,
    change="""
        gain = $value
        ticks = $small
        dirty = False
        field = $values
        field[$small] = $value
    """,
    float="gain",
    int="ticks",
    array="field",
    number="tick($atom)\ngain * $atom\nfield @ $array / 6\nmath.sin(gain)",
    test="dirty\nticks > 2",
    simple="""
        dirty = True
        dirty = not dirty
        dirty = $atom > 0.213
        ticks += 1
        gain += $number
        relax($atom)
        field = field + $atom
    """,
)

CLASSES = Feature(
    world="""
        class Model:
            damping = 0.5
            made = 0
            def __init__(self, k):
                self.k, self.t, self.steps, self.u = k, 0.0, 0, np.full(6, 0.25)
                Model.made += 1
            def force(self, v):
                return -self.damping * v
            def advance(self, dt):
                self.t += dt
                self.steps += 1
                return self.force(dt)
            @property
            def double(self):
                return 2 * self.k
            @double.setter
            def double(self, v):
                self.k = v / 2
        class Spring(Model):
            def force(self, v):
                if v > self.k:
                    return super().force(v) - self.k
                return math.sin(v)
            @classmethod
            def soften(cls):
                cls.damping = 0.75 * cls.damping
            @staticmethod
            def clip(v):
                return v if v < 0.613 else 0.613
        model = Model(0.75)
        spring = Spring(0.25)
    """,
    local="own = Spring(y)",
    result="own.k\nown.t\nown.u",
    change="""
        model.k = $value
        model.t = 0.0
        model.damping = $value
        vars(model).pop('damping', None)
        model.u[$small] = $value
        model.u = $values
        model = Spring($value)
        spring.k = $value
        spring.damping = $value
        spring.steps = 0
        Model.damping = $value
        Spring.damping = $value
        Model.force = lambda self, v: $value * v
    """,
    model="model\nspring\nown",
    float="$model.k\n$model.t\n$model.double\nModel.damping",
    int="$model.steps",
    array="$model.u",
    atom="$model.damping\ntype($model).damping\nModel.made",
    number="""
        $model.force($atom)
        $model.advance($atom)
        Spring.clip($atom)
        Spring($atom).advance($atom)
    """,
    simple="$model.advance($atom)\n$model.t += $atom\nstep = $model.advance; y = step($atom)",
    plain="Spring.soften()\n$model.damping = $atom\nmodel = Model($atom)",
)

RECORDS = Feature(
    world="""
        @dataclasses.dataclass
        class Tally:
            weight: float = 1.0
            sums: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(6))
            seen: list = dataclasses.field(default_factory=list)
            def __post_init__(self):
                self.half = self.weight / 2
                if self.weight < 0:
                    self.weight = -self.weight
            def add(self, v):
                self.sums[1:] += v * self.weight
                self.seen.append(v)
                return self.sums.sum() / 6
        @dataclasses.dataclass(frozen=True)
        class Limits:
            low: float = -0.5
            high: float = 0.5
        class Point:
            __slots__ = ('u', 'w', 'tag')
            def __init__(self, u, w):
                self.u, self.w = u, w
        Pair = collections.namedtuple('Pair', 'left right')
        ledger = Tally(0.5)
        limits = Limits()
        point = Point(0.25, -0.5)
    """,
    local="tally = Tally()\nspot = Point(x, 0.5)\npair = Pair(y, 0.25)",
    result="tally.sums\ntally.weight\nlen(tally.seen)\nspot.u\nspot.w\npair.left",
    change="""
        ledger.weight = $value
        ledger.seen.clear()
        ledger.sums[:] = $value
        ledger = Tally($value)
        limits = Limits(high=$value)
        point.u = $value
        point.tag = $value
        point = Point($value, $value)
    """,
    float="point.u\npoint.w\nspot.u\ntally.weight\nledger.weight",
    array="tally.sums\nledger.sums",
    atom="limits.high\npair.left\npair[1]\nledger.half\nlen(ledger.seen)\ngetattr(point, 'tag', 2)",
    number="""
        tally.add($atom)
        ledger.add($atom)
        Tally($atom).add($atom)
        Tally($atom).half
        dataclasses.replace(limits, low=$atom).low
        sum(dataclasses.astuple(limits))
    """,
    test="limits.low < $atom < limits.high",
    simple="""
        tally.add($atom)
        ledger.add($atom)
        pair = pair._replace(left=$atom)
        $float, $float = pair
        spot = Point($atom, spot.u)
        point = Point($atom, $atom)
        limits = Limits($atom, limits.high)
    """,
    plain="ledger = tally\npoint.tag = $atom",
)

OPERATORS = Feature(
    world="""
        class Vec:
            def __init__(self, u, w):
                self.u, self.w = u, w
            def __add__(self, other):
                return Vec(self.u + other.u, self.w + other.w)
            def __rmul__(self, k):
                return Vec(k * self.u, k * self.w)
            def __isub__(self, k):
                self.u -= k
                return self
            def __abs__(self):
                return self.u if self.u > self.w else self.w
            def __lt__(self, other):
                return self.u < other.u + 0.013
            def __iter__(self):
                return iter((self.u, self.w))
        class Filter:
            def __init__(self):
                self.last = 0.0
            def __call__(self, v, keep=0.5):
                if v > self.last:
                    self.last = keep * self.last + (1 - keep) * v
                return self.last
        class Ring:
            def __init__(self):
                self.data, self.writes = np.arange(6.0) / 4, 0
            def __len__(self):
                return len(self.data)
            def __getitem__(self, k):
                return self.data[k % len(self)]
            def __setitem__(self, k, v):
                self.data[k % len(self)] = v
                self.writes += 1
        origin = Vec(0.25, -0.75)
        smooth = Filter()
        ring = Ring()
    """,
    local="vec = Vec(x, y)",
    result="vec.u\nvec.w",
    change="""
        origin.u = $value
        origin = Vec($value, $value)
        smooth.last = $value
        smooth = Filter()
        ring[$small] = $value
        ring.data = $values
    """,
    vec="vec\norigin\nVec($atom, 0.5)",
    float="ring[$int]\nvec.u\norigin.w",
    array="ring.data",
    number="abs($vec)\n($vec + $vec).u\nsmooth($atom)\nsmooth($atom, keep=0.25)\nsum($vec)",
    test="$vec < $vec",
    simple="""
        vec = $vec + 0.5 * $vec
        origin = 0.5 * origin + $vec
        vec -= $atom
        origin -= $atom
        $float, $float = $vec
        smooth($atom)
    """,
)

CLOSURES = Feature(
    world="""
        def make_account(total):
            def deposit(v):
                nonlocal total
                total += v / 2
                return total
            def balance():
                return total
            return deposit, balance
        account = make_account(0.25)
        def scaler(k):
            return lambda v: k * v
        scaled = scaler(0.5)
        def counted(f):
            @functools.wraps(f)
            def wrapper(*args, **kwargs):
                wrapper.calls += 1
                return f(*args, **kwargs)
            wrapper.calls = 0
            return wrapper
        @counted
        def ramp(v):
            return v if v > 0 else 0.125 * v
        def remember(v, kept=[]):
            kept.append(v)
            return sum(kept) / len(kept)
        def drift(v, *, by={'sum': 0.0}, store=np.zeros(2)):
            by['sum'] += v
            store[0] += 0.25
            return by['sum'] / 4 + store[0]
    """,
    local="""
        acc = 0.0
        def bump(v):
            nonlocal acc
            if v > acc:
                acc += v / 2
            return acc
        late = lambda: x - y
        mine = make_account(y)
    """,
    result="acc\nmine[1]()",
    change="""
        account[0]($value)
        account = make_account($value)
        scaled = scaler($value)
        ramp.calls = 0
        remember.__defaults__[0].clear()
        remember.__defaults__ = ([$value],)
        drift.__kwdefaults__['by']['sum'] = $value
    """,
    float="acc",
    atom="account[1]()\nlate()\nramp.calls",
    call="""
        account[0]($atom)
        mine[0]($atom)
        bump($atom)
        ramp($atom)
        remember($atom)
        drift($atom)
    """,
    number="""
        $call
        $call
        scaled($atom)
        scaler($atom)($atom)
        remember($atom, [0.5])
        sum(f() for f in [lambda k=k: k * x for k in range(3)])
    """,
    simple="$call\n$float = $call",
    plain="scaled = scaler($atom)\naccount = mine",
)

DICTS = Feature(
    world="""
        params = {'k': 0.5, 'g': -0.25, 'h': 1.5}
        sources = {'sun': np.full(6, 0.5), 'wind': np.arange(6.0) / 8}
        nested = {'inner': {'rate': 0.75, 'count': 0}, 'rows': [0.5, 0.25]}
        counts = collections.defaultdict(int, hit=0)
    """,
    local="opts = {'k': y, 'g': 0.5}",
    result="opts['k']\nopts['g']\nlen(opts)",
    change="""
        params['k'] = $value
        params['k'] = params.pop('k')
        params['new'] = $value
        params.pop('new', None)
        params = dict(reversed(params.items()))
        sources['wind'][:] = $value
        sources['sun'] = $values
        sources['tide'] = $values
        nested['inner'] = {'count': $small, 'rate': $value}
        nested['rows'].append($value)
        counts['hit'] = 0
    """,
    dict="params\nparams\nopts",
    float="$dict['k']\n$dict['g']\nnested['inner']['rate']\nnested['rows'][-1]",
    int="nested['inner']['count']\ncounts['hit']",
    array="sources['sun']\nsources['wind']",
    atom="$dict.get('new', 0.25)\nlen($dict)\nnext(iter($dict.values()))",
    number="""
        sum($dict.values()) / 4
        sum(sources.values())[$index]
        {**$dict, 'g': $atom}['k']
        (lambda k, g, **rest: k - g + len(rest))(**$dict)
        sum(k * e for k, e in enumerate($dict.values())) / 4
        {key: e / 2 for key, e in $dict.items()}['g']
        $dict.setdefault('k', 0.5)
    """,
    test="'new' in $dict\nlist($dict)[0] == 'k'",
    simple="$dict.update(k=$atom)\n$dict |= {'g': $atom}\nnested['rows'].append($atom)",
    plain="""
        $dict['new'] = $number
        $float = $dict.setdefault('new', $atom)
        $float = $dict.pop('new', 0.5)
        params['k'] = params.pop('k')
        opts['k'] = opts.pop('k')
        counts['miss'] += 1
        nested.setdefault('log', []).append($atom)
        opts = dict(params)
    """,
    loop="""
        for key, z in $dict.items():
            x = np.tanh(z * x) + z
            $body
        for key in $dict:
            $body
        for source in sources.values():
            source[$index] += $atom
            $body
    """,
)

SEQUENCES = Feature(
    world="""
        history = [0.5]
        frames = [np.ones(6)]
        events = []
        rates = [0.5, -0.25, 0.125]
        bounds = (-0.5, 0.75)
        window = collections.deque([0.25], maxlen=3)
        flags = {1, 4}
    """,
    local="queue = collections.deque([x, 0.5])\nmarks = {2}\ntrio = (x, y, 0.5)",
    result="sum(queue)\nlen(marks)\ntrio[0]",
    change="""
        history.append($value)
        history[:] = [$value]
        history = [$value, $value]
        frames[-1][$small] = $value
        frames.append($values)
        events.clear()
        rates.append($value)
        rates.reverse()
        rates[0] = $value
        bounds = ($value, $value)
        window.append($value)
        flags.add($small)
        flags.discard(1)
    """,
    float="history[-1]\nhistory[0]\nrates[1]",
    atom="""
        len(history)
        len(events)
        rates[$int % 3]
        bounds[1]
        window[-1]
        queue[0]
        trio[1]
        frames[-1][$index]
    """,
    number="""
        sum(history) / len(history)
        np.mean(history[-2:])
        max(window)
        sorted(rates)[1]
        min(*bounds, $atom)
        np.array(rates).sum()
        sum([e * x for e in rates])
        len(flags | marks)
    """,
    test="3 in flags\n$int in flags\n2 in marks\nevents\nlen(history) > 2",
    simple="""
        history.append($number)
        history.append($atom)
        history.extend([$atom, 0.5])
        history += [$atom]
        if len(history) > 1: $float = history.pop()
        frames.append($array.copy())
        frames.append($array * $atom)
        events.append(($int, $atom))
        events.append({'at': $atom, 'kind': 'step'})
        events.append('seen')
        window.append($atom)
        flags.add(3)
        $float, $float = bounds
        $float, *others = rates
        bounds = (bounds[1], $atom)
        trio = (*trio[1:], $atom)
        rates.reverse()
    """,
    plain="""
        queue.append($atom); $float = queue.popleft()
        queue.rotate(1)
        marks.add(5)
        flags.discard(4)
        history.insert(0, $atom)
        del history[1:]
        events.clear()
        frames.append($array)
    """,
    loop="""
        for z in tuple(rates):
            $body
        for z in history[-2:]:
            $body
        for j, z in enumerate(trio):
            $body
        for i in sorted(flags):
            $body
    """,
)

ALIASES = Feature(
    world="""
        class Node:
            def __init__(self, value, cells):
                self.value, self.cells, self.trail = value, cells, []
        grid = np.arange(6.0) / 5
        same = grid
        mirror = grid[::-1]
        first = Node(0.5, grid)
        second = first
        holder = types.SimpleNamespace(node=first, spare=Node(0.25, np.ones(6)))
        shelf = []
    """,
    local="fresh = Node(x, np.zeros(6))\nhandle = holder.node",
    result="fresh.value\nfresh.cells\nhandle.value",
    change="""
        grid[$small] = $value
        same = grid.copy()
        same = grid
        second = Node($value, $values)
        second = first
        first.value = $value
        first.cells = $values
        holder.node = holder.spare
        holder.spare.trail = first.trail
        holder.spare.cells[$small] = $value
        shelf.clear()
    """,
    node="first\nsecond\nholder.node\nholder.spare\nhandle\nfresh",
    float="$node.value",
    array="grid\nsame\nmirror\n$node.cells",
    atom="len($node.trail)",
    test="first is second\nsame is grid\n$node is $node",
    simple="""
        first.value += $atom; $float = second.value
        grid[$index] = $atom; $float = $array.sum() / 6
        $node.trail.append($atom)
        made = Node($atom, np.ones(6)); shelf.append(made); made.value += $atom
        holder.spare = Node($atom, $array * 0.5); holder.spare.cells[0] = $atom
        row = [$atom]; shelf.append(row); row.append($atom)
        holder.node, holder.spare = holder.spare, holder.node
    """,
    plain="""
        holder.spare = fresh; fresh.value = $number
        shelf.append(fresh); fresh.cells[$index] = $atom
        shelf.extend([fresh.trail, fresh.trail])
        second = $node
        $node.trail = $node.trail
        $node.cells = $array
    """,
)

LOOKUPS = Feature(
    world="""
        class Config:
            base = 0.25
        config = Config(); config.rate = 0.5
        class Fallback:
            def __getattr__(self, name):
                return getattr(config, name)
        proxy = Fallback()
        scale = contextvars.ContextVar('scale', default=1.0)
        tuning = sys.modules['tuning'] = types.ModuleType('tuning'); tuning.__file__ = 'tuning.py'
        tuning.step, tuning.table = 0.5, np.ones(6)
        def tuned():
            from tuning import step
            return step
    """,
    change="""
        config.rate = $value
        config.extra = $value
        vars(config).pop('extra', None)
        config.base = $value
        Config.base = $value
        Config.extra = $value
        scale.set($value)
        tuning.step = $value
        tuning.table[$small] = $value
    """,
    float="config.rate",
    atom="""
        getattr(config, 'extra', 1.5)
        getattr(config, 'ba' + 'se')
        vars(config)['rate']
        config.__dict__.get('extra', 0.5)
        operator.attrgetter('base')(config)
        proxy.rate
        getattr(proxy, 'extra', 0.5)
        scale.get()
        scale.get()
        tuned()
    """,
    test="hasattr(config, 'extra')\n'extra' in vars(config)",
    simple="""
        setattr(config, 'rate', $number)
        import tuning; $float = tuning.step * $atom
        import tuning; tuning.step += $atom
        from tuning import table; $float += table[$index]
        from math import cos; $float = cos($atom)
        import numpy.linalg as la; $float = la.norm($array + 3.0) / 8
        token = scale.set(0.5); $float = scale.get() * $atom; scale.reset(token)
        scale.set(0.25)
    """,
    plain="""
        config.extra = $number
        setattr(config, 'extra', getattr(config, 'extra', 0.0) + $atom)
        if 'extra' in vars(config): del config.extra
        scale.set($atom)
    """,
)

# An int may become a float where paths merge, so no test tells the two apart in a `$float`.
TYPES = Feature(
    world="""
        option = 0.5
        @functools.singledispatch
        def weigh(v):
            return -1.0
        @weigh.register(float)
        def _(v):
            return v / 2
        @weigh.register(int)
        def _(v):
            return v + 1
        @weigh.register(np.ndarray)
        def _(v):
            return v[0]
        def describe(v):
            match v:
                case bool():
                    return 0.125
                case int():
                    return v % 3
                case float() if v > 0.013:
                    return v / 4
                case [head, *_]:
                    return head
                case {'k': entry}:
                    return entry
                case np.ndarray():
                    return v[-1]
                case _:
                    return -0.5
    """,
    change="""
        option = $value
        option = $small
        option = $values
        option = None
        option = True
        option = 'auto'
        option = [$value, $value]
        option = {'k': $value}
    """,
    thing="$atom * 0.5\n$atom * 0.5\n$int\n$array\noption\noption\n[$atom]",
    number="weigh($thing)\ndescribe($thing)",
    test="""
        isinstance($thing, float)
        isinstance($thing, (int, np.integer))
        isinstance($thing, np.ndarray)
        isinstance($thing, numbers.Real)
        isinstance($thing, numbers.Integral)
        np.isscalar($thing)
        hasattr($thing, '__len__')
        hasattr($array, 'shape')
        callable($thing)
        type($int) is int
        option is None
    """,
    simple="$float += $atom if $test else 0.25",
    compound="""
        match $int % 4:
            case 0:
                $block
            case 1 | 2:
                $block
        match $thing:
            case float():
                $block
            case _:
                $block
    """,
)

EXCEPTIONS = Feature(
    world="""
        class Diverged(Exception):
            pass
        known = {'k': 0.5}
        label = '0.25'
        status = types.SimpleNamespace(depth=0, errors=0, last=0.0)
        def checked(v):
            status.last = v
            if v > 0.713:
                raise Diverged('stop: too large')
            return v
        def required(key):
            if key not in known:
                raise LookupError(key)
            return known[key]
        class Section:
            def __enter__(self):
                status.depth += 1
                return 0.5
            def __exit__(self, kind, error, traceback):
                status.depth -= 1
                status.errors += kind is not None
        @contextlib.contextmanager
        def holding(v):
            before, status.last = status.last, v
            try:
                yield before
            finally:
                status.last = before
    """,
    change="""
        known['q'] = $value
        known.pop('q', None)
        label = 'auto'
        label = '1.5'
        status.errors = 0
        status.bonus = $value
    """,
    float="status.last",
    int="status.errors",
    risky="known['q']\nrequired('q')\nfloat(label)\nstatus.bonus\n1 / (len(known) - 1)",
    errors="(LookupError, ValueError, AttributeError, ZeroDivisionError)\nException",
    simple="""
        try:
            $float = $risky
        except $errors:
            $float = $number
        with contextlib.suppress(KeyError):
            $float += known['q']
    """,
    stop="""
        if $test: raise ValueError('stop')
        if $test: raise Diverged(f"stop at {$int}")
        if $test: status.errors += 1; raise Diverged('stop')
        assert $test, 'stop: not so'
        $float = checked($atom)
    """,
    compound="""
        try:
            $simple
            $float = $risky
        except $errors:
            $block
        else:
            $block
        try:
            $float = $risky
        except $errors as error:
            print(type(error).__name__)
        finally:
            $simple
        try:
            $quiet
        except Exception:
            x = -1.0
        try:
            $block
        finally:
            $simple
        with Section() as z:
            $block
        with holding($atom):
            $block
    """,
)

LIBRARIES = Feature(
    world="""
        samples = [0.5, 1.25, -0.75]
        matrix = np.array([[2.0, 0.5], [0.5, 1.0]])
        state = {'path': [0.5], 'cells': np.ones(6)}
        halve = functools.partial(operator.mul, 0.5)
        @functools.lru_cache
        def harmonic(k):
            return sum(1 / e for e in range(1, k + 1))
    """,
    change="""
        samples.append($value)
        samples[0] = $value
        matrix[0, 0] = 3.0 + $value / 4
        matrix = matrix + np.eye(2)
        state['path'].append($value)
        state['cells'][$small] = $value
        halve = functools.partial(operator.add, $value)
    """,
    float="samples[0]\nstate['path'][-1]",
    array="state['cells']",
    number="""
        math.hypot($atom, 1.0)
        math.fsum(samples)
        math.comb(5, 2) / 16 * $atom
        halve($atom)
        harmonic(len(samples))
        functools.reduce(operator.sub, samples, $atom)
        functools.reduce(lambda s, e: e if e > s else s, $array)
        operator.itemgetter(1)($array)
        sum(map(abs, samples))
        sum(itertools.chain(samples, [$atom])) / 4
        list(itertools.accumulate([$atom, $atom]))[-1]
        statistics.mean(samples)
        statistics.median(samples)
        statistics.fmean([0.5, 1.5]) * $atom
        np.linalg.det(matrix) / 4
        np.polyfit([0, 1, 2], samples[:3], 1)[0]
        np.percentile(matrix, 30)
        linalg.expm(-matrix)[0, 1]
        special.expit($atom)
        special.j0(0.5) * $atom
        integrate.quad(math.cos, 0, 1)[0]
    """,
    simple="""
        twin = copy.copy(state); twin['cells'][0] = $atom
        twin = copy.deepcopy(state); twin['cells'][0] = $atom; $float = twin['cells'].sum() / 6
        $array = copy.copy($array)
        operator.setitem(samples, 1, $atom)
        operator.iadd($array, $atom)
        w = np.linspace(0, 1, 6); w[$index] += $atom; $float = w.sum() / 6
    """,
    loop="""
        for i, j in itertools.product(range(2), range(n % 3)):
            $body
        for y, z in itertools.pairwise(samples[:3]):
            $body
        for z in itertools.islice(itertools.cycle((0.5, -0.25)), 3):
            $body
    """,
)

OPAQUE = Feature(
    world="""
        rng = np.random.default_rng(1)
        dice = random.Random(2)
        tickets = itertools.count()
        log = logging.getLogger('program'); log.setLevel('INFO')
        UNSEEN = 'def f(v): global calls; calls += 1; return v / calls'
        hidden = {'calls': 0}; exec(UNSEEN, hidden)
        unseen = hidden['f']
    """,
    change="""
        rng.random()
        rng = np.random.default_rng($small)
        dice.seed($small)
        next(tickets)
        log.setLevel('ERROR')
        log.setLevel('DEBUG')
        hidden['calls'] = 0
    """,
    local="seeded = np.random.default_rng(3)\ncoin = random.Random(4)",
    draw="""
        rng.normal()
        rng.uniform(-1, 1)
        rng.normal(size=6)[$index]
        seeded.random()
        np.random.default_rng(5).normal()
        dice.random()
        dice.gauss(0, 1)
        dice.choice([0.25, 0.5])
        coin.random()
        unseen(0.5)
        unseen($int)
        next(tickets) / 8
    """,
    number="$draw\n$draw * $atom",
    test="$draw < 0.413\n$draw < $atom + 0.013",
    simple="""
        $draw
        $float += $draw
        $array += rng.normal(size=6) / 4
        $int = int(rng.integers(5))
        $int = dice.randrange(5)
        rng.shuffle($array)
        warnings.warn('careful')
        warnings.warn(f"at {$int}", FutureWarning)
        log.info('at %d', $int)
        log.debug('fine')
        log.warning(f"at {$int}")
    """,
)

FEATURES = (
    GLOBALS, CLASSES, RECORDS, OPERATORS, CLOSURES, DICTS, SEQUENCES, ALIASES, LOOKUPS, TYPES,
    EXCEPTIONS, LIBRARIES, OPAQUE,
)  # fmt: skip
