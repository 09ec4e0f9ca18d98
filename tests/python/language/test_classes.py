"""Instances that a kernel makes, changes and links, against CPython."""

import dataclasses

import lanefold as lf
import numpy as np
import pytest
from oracle import check_program

DATA = np.random.default_rng(2).integers(-20, 20, 25)


class Node:
    def __init__(self, key):
        self.key = key
        self.left = self.right = None

    def insert(self, key):
        if key < self.key:
            self.left = Node(key) if self.left is None else self.left.insert(key)
        elif key > self.key:
            self.right = Node(key) if self.right is None else self.right.insert(key)
        return self

    def __iter__(self):
        if self.left is not None:
            yield from self.left
        yield self.key
        if self.right is not None:
            yield from self.right


def test_a_tree():
    def grown(a):
        root = Node(0)
        for key in a:
            root.insert(int(key))
        return root, list(root)

    check_program(grown, (DATA,), (DATA[:0],))
    check_program(lambda root, key: root.insert(key), (grown(DATA)[0], 99), (Node(1), 0))


class Link:
    __slots__ = ("after", "before", "value")

    def __init__(self, value):
        self.value, self.before, self.after = value, self, self


def test_a_ring():
    def kernel(n, step):
        last = Link(0)
        for k in range(1, n):
            new = Link(k)
            new.before, new.after = last, last.after
            last.after.before = last.after = new
            last = new
        for _ in range(step):
            last = last.after
        return last

    check_program(kernel, (5, 3), (1, 1))


@dataclasses.dataclass(frozen=True, order=True)
class Vector:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)

    @property
    def square(self):
        return self.x**2 + self.y**2

    @classmethod
    def diagonal(cls, t):
        return cls(t, y=t)


@dataclasses.dataclass
class Body:
    place: Vector
    trail: list = dataclasses.field(default_factory=list)
    steps: int = dataclasses.field(default=0, init=False)

    def __post_init__(self):
        self.trail.append(self.place)

    def move(self, by):
        self.place += by
        self.trail.append(self.place)
        self.steps += 1


def test_dataclasses():
    def kernel(bodies, times):
        bodies.append(Body(Vector(1.0)))
        for t in times:
            for body in bodies:
                body.move(0.5 * Vector.diagonal(t))
        places = {body.place: body.steps for body in bodies}
        return places, max(places), bodies[0] == bodies[-1], bodies[0].place.square, f"{bodies[0]}"

    check_program(kernel, ([Body(Vector(2.0, 3.0))], [1.0, 2.0]), ([], []))
    with pytest.raises(AttributeError, match="frozen"):

        @lf.kernel
        def changed(v):
            v.x = 1.0

        changed(Vector(0.0))


class Shape:
    sides = 0

    def __init__(self, size):
        self.size = size

    def area(self):
        return 3 * self.size**2

    @staticmethod
    def unit():
        return 1


class Square(Shape):
    sides = 4

    def __init__(self, size):
        super().__init__(size + self.unit())
        self.__hidden = size

    def area(self):
        return super().area() // 3 + self.__hidden


def test_subclasses_in_one_list():
    def kernel(shapes, n):
        shapes += [Square(k) if k % 2 else Shape(k) for k in range(n)]
        return [(each.area(), each.sides, isinstance(each, Square)) for each in shapes]

    check_program(kernel, ([], 4), ([Square(2), Shape(1.5)], 2))


class Bag:
    pass


def bag(**fields):
    made = Bag()
    vars(made).update(fields)
    return made


def test_attributes_come_and_may_be_missing():
    def kernel(first, second, sets):
        if sets:
            first.extra = second.total
        first.total += 1
        return second.total, first.extra

    one = bag(total=1)
    calls = (bag(total=1), bag(total=5)), (one, one), (bag(total=0.5, extra="x"), one)
    check_program(kernel, *((*pair, sets) for pair in calls for sets in (True, False)))


def test_a_class_with_hooks_is_refused():
    class Logged:
        def __setattr__(self, name, value):
            pass

    with pytest.raises(lf.CompileError, match="defines `__setattr__`"):
        lf.kernel(lambda: Logged())()
