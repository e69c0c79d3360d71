//! Turning bytes into arguments that often meet each other.

pub struct Choices<'a>(&'a [u8]);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn byte(&mut self) -> usize {
        self.0.split_off_first().map_or(0, |&byte| byte.into())
    }

    pub fn below(&mut self, bound: usize) -> usize {
        if bound <= 256 { self.byte() % bound } else { (self.byte() << 8 | self.byte()) % bound }
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 1
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Mostly one of the keys that usually hold this type, and now and then any.
    pub fn key(&mut self, usual: &[&'static str]) -> &'static str {
        if self.below(12) == 0 { self.any_key() } else { self.pick(usual) }
    }

    pub fn any_key(&mut self) -> &'static str {
        self.pick(&[
            "z1",
            "z2",
            "z3",
            "s1",
            "s2",
            "h",
            "n",
            "",
            "a key too long to be stored inline",
        ])
    }

    pub fn member(&mut self) -> Vec<u8> {
        let bound = self.pick(&[8, 200, 1500]);
        member(self.below(bound), self.flip())
    }

    /// From none to enough to make a collection large.
    pub fn members(&mut self) -> Vec<Vec<u8>> {
        let bound = self.pick(&[4, 4, 40, 150, 700]);
        let (count, first, are_integers) = (self.below(bound), self.below(800), self.flip());
        (first..first + count).map(|number| member(number, are_integers)).collect()
    }

    pub fn score(&mut self) -> f64 {
        match self.below(8) {
            0 => self.pick(&[f64::NEG_INFINITY, -0.0, 0.0, f64::INFINITY]),
            1..5 => self.below(4) as f64,
            _ => self.below(2000) as f64 / 4.0 - 100.0,
        }
    }
}

fn member(number: usize, is_integer: bool) -> Vec<u8> {
    match number {
        _ if is_integer => (number as i64 * [1, -1, 90_001][number % 3]).to_string().into_bytes(),
        0 => Vec::new(),
        777 => vec![0xff; 70_000],
        _ => format!("{}{number}", "m".repeat([1, 1, 9, 40, 1, 1, 300][number % 7])).into_bytes(),
    }
}
