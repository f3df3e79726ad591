"""Makes programs, and knows by their construction whether they race.

A program is a list of steps, in an order in which they can run, and each actor runs its share.
Every link has objects of its own, so order only ever leads from a step to a later one. One
pass over the list therefore gives the verdict for all schedules at once.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from random import Random

from kinds import ANY, KINDS, Hint, Kind

MAX_ACTORS, MAX_OBJECTS, MAX_LINKS = 6, 4, 64  # as in program.h
SIZE = 64  # of a struct record
TSAN_CELLS = 4  # how many accesses TSan keeps for a word of 8 bytes

# The name, offset and size of each of its scalars. Adjacent bit-fields are one location.
FIELDS = [*((f"bytes[{i}]", i, 1) for i in range(4)), ("halves[0]", 8, 2), ("halves[1]", 10, 2),
          ("count", 12, 4), ("total", 16, 8), ("ratio", 24, 8), ("point.x", 32, 4),
          ("point.z", 40, 4), ("low", 44, 1), ("high", 44, 1)]
JOININGS = ["JOIN", "SELECT", "POLL", "ABORT_AND_JOIN", "SET_NEXT", "SET_SELECT", "SET_UNREF"]


@dataclass(frozen=True, eq=False)
class Access:
    actor: int
    target: int
    code: str  # with @ for the pointer to the target
    start: int = 0
    size: int = SIZE
    writes: bool = True
    atomic: bool = False
    role: str = "use"  # or "make", "free" or "return"

    @property
    def actors(self) -> tuple[int, ...]:
        return (self.actor,)

    @property
    def words(self) -> range:
        return range(self.start // 8, (self.start + self.size + 7) // 8)

    def conflicts(self, other: "Access") -> bool:
        return (self.target == other.target and self.actor != other.actor
                and (self.writes or other.writes) and not (self.atomic and other.atomic)
                and self.start < other.start + other.size and other.start < self.start + self.size)


@dataclass(frozen=True, eq=False)
class Link:
    actors: tuple[int, ...]  # the first gives
    kind: Kind

    @property
    def fencers(self) -> list[int]:
        return [actor for actor in self.actors if self.kind.has_fence(actor == self.actors[0])]


@dataclass(frozen=True, eq=False)
class Spawn:
    actors: tuple[int, int]  # the parent and the child


@dataclass(frozen=True, eq=False)
class Join:
    actors: tuple[int, int]  # the child and the parent


Step = Access | Link | Spawn | Join
Pair = tuple[Access, Access]


class Order:
    """What comes before what. `relation` is one of these:

    must   ordered in every schedule
    may    ordered in some schedule, or more than that
    time   earlier in every schedule, ordered or not
    """

    def __init__(self, relation: str, steps: list[Step]) -> None:
        self.relation = relation
        self.known: list[frozenset[Access]] = [frozenset()] * MAX_ACTORS
        self.fenced = self.known.copy()  # at each actor's last fence
        self.loaded = self.known.copy()  # what its next fence may acquire
        self.accesses: list[Access] = []
        self.unordered: list[Pair] = []
        for step in steps:
            self.add(step)

    def missing(self, access: Access) -> list[Access]:
        return [earlier for earlier in self.accesses
                if earlier.conflicts(access) and earlier not in self.known[access.actor]]

    def edges(self, step: Link | Spawn | Join) -> Iterator[tuple[int, int]]:
        giver, taker = step.actors[:2]
        if not isinstance(step, Link):
            yield giver, taker
        elif self.relation == "may" and (step.kind.sound or step.kind.pattern):
            yield from ((a, b) for a in step.actors for b in step.actors)
        elif self.relation == "may":
            yield taker, giver
        elif not step.kind.pattern and (step.kind.sound or self.relation == "time"):
            yield giver, taker

    def add(self, step: Step) -> None:
        if isinstance(step, Access):
            self.unordered += [(earlier, step) for earlier in self.missing(step)]
            self.accesses.append(step)
            self.known[step.actor] |= {step}
            return
        if isinstance(step, Link) and self.relation == "may":
            self.add_fences(step)
        for source, target in self.edges(step):
            self.known[target] |= self.known[source]
        if isinstance(step, Link):
            for actor in step.fencers:
                self.fenced[actor] = self.known[actor]

    def add_fences(self, link: Link) -> None:
        """A fence also works with the atomics of earlier and later links, broken ones too."""
        giver, taker = link.actors[:2]
        for actor in link.fencers:
            self.known[actor] |= self.loaded[actor]
        self.known[taker] |= self.fenced[giver]
        self.loaded[taker] |= self.known[giver]


@dataclass
class Program:
    sorts: list[str]
    joinings: list[str]
    places: list[str]  # of each object: "global", "heap" or "stack"
    steps: list[Step] = field(default_factory=list)
    mistake: str = ""  # none in a program without a race

    @property
    def links(self) -> list[Link]:
        return [step for step in self.steps if isinstance(step, Link)]

    def suspects(self) -> set[Access]:
        """The accesses that race in some schedule."""
        return {access for pair in Order("must", self.steps).unordered for access in pair}

    def hints(self) -> Hint:
        """Those that could make a difference."""
        hints = Hint.EDO
        for link in self.links:
            hints |= link.kind.hints
        if any(access.role == "return" for access in self.suspects()):
            hints |= Hint.RETURNS
        words = Counter((step.target, word) for step in self.steps if isinstance(step, Access)
                        for word in step.words)
        if any(words[access.target, word] > TSAN_CELLS
               for access in self.suspects() for word in access.words):
            hints |= Hint.CELLS
        return hints


def draw_use(random: Random, actor: int, target: int, near: int) -> Access:
    """Mostly one of the few fields after `near`, so that accesses meet or just miss."""
    name, start, size = FIELDS[(near + random.randrange(3)) % len(FIELDS)]
    writes = random.random() < 0.55
    way = random.choices(["field", "bytes", "point", "whole", "text", "atomic"],
                         [10, 4, 1, 1, 1, 1])[0]
    if way == "field":
        codes = [f"@->{name} = 1;", f"@->{name}++;"] if writes else [f"use((long)@->{name});"]
    elif way == "bytes":
        start, size = start + random.randrange(size), random.choice([1, 2, 3, 4, 8, 11])
        at = f"(char *)@ + {start}"
        codes = ([f"memcpy({at}, &blank, {size});", f"memset({at}, 1, {size});"] if writes else
                 [f"memcpy(&copy, {at}, {size}); escape(&copy);"])
    elif way == "point":
        start, size = 32, 12
        codes = ["@->point = blank.point;" if writes else "copy.point = @->point; escape(&copy);"]
    elif way == "whole":
        start, size = 0, SIZE
        codes = ["*@ = blank;" if writes else "copy = *@; escape(&copy);"]
    elif way == "text":
        start, size = 45, 4
        codes = (['strcpy(@->text, "edo");', 'snprintf(@->text, 16, "%d", 123);'] if writes else
                 ["memmove(&copy, @->text, 4); escape(&copy);"])
    else:
        start, size = 12, 4
        codes = ["__atomic_fetch_add(&@->count, 1, __ATOMIC_RELAXED);" if writes else
                 "use(__atomic_load_n(&@->count, __ATOMIC_RELAXED));"]
    return Access(actor, target, random.choice(codes), start, size, writes, way == "atomic")


def draw_kind(random: Random, sorts: list[str], sound: bool, pattern: bool, may_abort: bool = False
              ) -> Kind:
    """Each family is as likely as another, but for atomics, which have the most to get wrong."""
    kinds = [kind for kind in KINDS
             if (kind.sound, kind.pattern) == (sound, pattern) and sorts[0] in kind.givers
             and kind.takers.issuperset(sorts[1:]) and (may_abort or kind.family != "abort")]
    families = sorted({kind.family for kind in kinds})
    weights = [{"atomic": 5, "chan": 3, "stream": 2, "abort": 3}.get(name, 1) for name in families]
    family = random.choices(families, weights)[0]
    return random.choice([kind for kind in kinds if kind.family == family])


class Builder:
    """Draws accesses, and puts before each whatever it takes to order it."""

    def __init__(self, random: Random) -> None:
        self.random = random
        sorts = ["TASK", *random.choices(sorted(ANY), [2, 1, 5, 2], k=random.randint(1, 5))]
        self.program = Program(
            sorts, ["JOIN" if sort == "THREAD" else random.choice(JOININGS) for sort in sorts],
            random.choices(["global", "heap", "stack"], k=random.randint(1, MAX_OBJECTS)))
        self.order = Order("must", [])
        self.live = [0]
        self.parents: dict[int, int] = {}
        self.aborted: set[int] = set()
        self.owners: dict[int, int] = {}  # of the objects that were made
        self.gone: set[int] = set()

    def add(self, step: Step) -> None:
        self.program.steps.append(step)
        self.order.add(step)

    def link(self, giver: int, taker: int) -> None:
        may_abort = self.parents.get(taker) == giver and taker not in self.aborted
        sorts = [self.program.sorts[actor] for actor in (giver, taker)]
        kind = draw_kind(self.random, sorts, True, False, may_abort)
        if kind.family == "abort":
            self.aborted.add(taker)
        self.add(Link((giver, taker), kind))

    def access(self, access: Access) -> None:
        while missing := self.order.missing(access):
            giver = self.random.choice([actor for actor in self.live
                                        if missing[-1] in self.order.known[actor]])
            others = [actor for actor in self.live if actor not in (giver, access.actor)]
            relays = self.random.sample(others, min(len(others), self.random.choice([0, 0, 1, 2])))
            for taker in *relays, access.actor:
                self.link(giver, taker)
                giver = taker
        self.add(access)

    def use(self, actor: int, near: int) -> None:
        targets = [target for target in range(len(self.program.places)) if target not in self.gone]
        if not targets:
            return
        target = self.random.choice(targets)
        place = self.program.places[target]
        if place != "global" and target not in self.owners:
            self.owners[target] = actor
            memory = "malloc(sizeof blank)" if place == "heap" else f"on_stack(&local{target})"
            self.access(Access(actor, target, f"@ = {memory}; *@ = blank;", role="make"))
        elif place == "heap" and self.random.random() < 0.15:
            self.free(actor, target)
        else:
            self.access(draw_use(self.random, actor, target, near))

    def free(self, actor: int, target: int) -> None:
        self.access(Access(actor, target, "free(@);", role="free"))
        self.gone.add(target)

    def pattern(self, sound: bool) -> None:
        count = self.random.randint(2, len(self.live)) if sound else 2
        actors = self.random.sample(self.live, count)
        sorts = [self.program.sorts[actor] for actor in actors]
        self.add(Link(tuple(actors), draw_kind(self.random, sorts, sound, True)))

    def spawn(self) -> int:
        child = len(self.parents) + 1
        self.parents[child] = self.random.choice([0, *self.live])
        self.live.append(child)
        self.add(Spawn((self.parents[child], child)))
        return child

    def finish(self, actor: int) -> None:
        for child in [child for child in self.live if self.parents.get(child) == actor]:
            self.finish(child)
        for target, owner in self.owners.items():
            if owner == actor and self.program.places[target] == "stack":
                self.access(Access(actor, target, "hint_return(@);", role="return"))
                self.gone.add(target)
        self.live.remove(actor)
        if actor != 0:
            self.add(Join((actor, self.parents[actor])))

    def build(self, racy_pattern: bool) -> Program:
        random, near = self.random, self.random.randrange(len(FIELDS))
        unborn = len(self.program.sorts) - 1
        moves = ["use"] * random.randint(4, 10) + random.choices(["pattern", "finish"], k=2)
        moves += ["racy pattern"] * racy_pattern
        random.shuffle(moves)
        for _ in range(unborn):
            moves.insert(random.randrange(len(moves) // 2), "spawn")
        for move in moves:
            if move == "use":
                self.use(random.choice(self.live), near)
            elif move == "spawn":
                self.use(self.spawn(), near)
            elif move == "finish" and len(self.live) > 2:
                actor = random.choice(self.live[1:])
                self.use(actor, near)
                self.finish(actor)
                self.use(self.parents[actor], near)
            elif move != "finish" and len(self.live) > 1:
                self.pattern(move == "pattern")
        for target in self.owners:
            if self.program.places[target] == "heap" and target not in self.gone:
                self.free(random.choice(self.live), target)
        self.finish(0)
        return self.program


# ---- Mistakes. Each changes the steps and names what it did, or gives "". ----

def break_link(random: Random, program: Program) -> str:
    links = [link for link in program.links if not link.kind.pattern]
    if not links:
        return ""
    link = random.choice(links)
    kind = draw_kind(random, [program.sorts[actor] for actor in link.actors], False, False)
    program.steps[program.steps.index(link)] = replace(link, kind=kind)
    return kind.name


def move_access(random: Random, program: Program) -> str:
    """Across its actor's next or last step, as a write after a send or a read before a join."""
    steps = program.steps
    access = random.choice([step for step in steps if isinstance(step, Access)])
    own = [step for step in steps if access.actor in step.actors]
    late = random.random() < 0.5
    place = own.index(access) + (1 if late else -1)
    if access.role != "use" or not 0 < place < len(own) - 1 or isinstance(own[place], Access):
        return ""
    steps.remove(access)
    steps.insert(steps.index(own[place]) + late, access)
    return "an access too late" if late else "an access too early"


def change_access(random: Random, program: Program) -> str:
    """To another nearby, as a write where the others only read, or a copy that is too long."""
    access = random.choice([step for step in program.steps if isinstance(step, Access)])
    if access.role != "use":
        return ""
    near = sum(start < access.start for _, start, _ in FIELDS) - 1
    program.steps[program.steps.index(access)] = draw_use(random, access.actor, access.target, near)
    return "another access"


def is_safe(program: Program) -> bool:
    """Whether it can run to its end: no use of a pointer that is not set, or of a dead frame."""
    accesses = [step for step in program.steps if isinstance(step, Access)]
    for first, second in combinations(accesses, 2):
        if first.target == second.target and (first.role in ("free", "return")
                                              or second.role == "make"):
            return False
    return not any(first.role == "make" or second.role == "return"
                   for first, second in Order("time", program.steps).unordered)


def generate(seed: int, number: int) -> Program:
    """Odd numbers race, in every schedule. Even ones race in none."""
    random = Random(f"{seed} {number}")
    racy = number % 2 == 1
    mistake = random.choices([break_link, move_access, change_access, None], [13, 3, 1, 3])[0]
    while True:
        program = Builder(random).build(racy and not mistake)
        assert not program.suspects()
        if len(program.links) > MAX_LINKS:
            continue
        if not racy:
            return program
        if mistake:
            program.mistake = mistake(random, program)
            if program.mistake and is_safe(program) and Order("may", program.steps).unordered:
                return program
        for link in program.links:
            if link.kind.pattern and not link.kind.sound:
                program.mistake = link.kind.name
                return program
