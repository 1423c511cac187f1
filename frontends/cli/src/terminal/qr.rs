//! Links as QR codes, for a phone's camera.

use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

use super::{PLAIN, Terminal};

impl Terminal {
    /// Draws `link`, unless it is too long for a code or the output is not a terminal.
    pub(crate) fn qr(&mut self, link: &str) {
        if !console::Term::stdout().is_term() {
            return;
        }
        // Both colours are given, since many cameras cannot read a code that a theme has inverted.
        let style = PLAIN.color256(231).on_color256(16);
        for row in draw(link).unwrap_or_default().lines() {
            self.span(&style, row).bytes(b"\n");
        }
    }
}

/// The light squares are the ones drawn, which suits a dark terminal if there is no colour.
fn draw(link: &str) -> Option<String> {
    let code = QrCode::with_error_correction_level(link, EcLevel::L).ok()?;
    Some(code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_link_fits_a_small_terminal_inside_a_light_margin() {
        let drawn = super::draw("https://hub.example.com/#/enrol/K7QM-2XWD-9FHT").unwrap();
        assert!(drawn.lines().count() <= 20);
        assert!(drawn.lines().take(2).all(|row| row.chars().all(|c| c == '█')));
        assert!(drawn.lines().nth(2).unwrap().starts_with("████ ▄▄▄▄▄ █"));
        assert_eq!(super::draw(&"x".repeat(4000)), None);
    }
}
