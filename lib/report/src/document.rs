//! Flows headings, paragraphs and tables down A4 pages. Lengths are points, and y runs up.

use image::GrayImage;
use miniz_oxide::deflate::compress_to_vec_zlib;
use pdf_writer::types::TextRenderingMode;
use pdf_writer::{Content, Filter, Name, Pdf, Rect, Ref, Str, TextStr};

use crate::font::{self, Glyphs};

const PAGE: (f32, f32) = (595.0, 842.0);
pub const MARGIN: f32 = 48.0;
pub const WIDTH: f32 = PAGE.0 - 2.0 * MARGIN;
const BOTTOM: f32 = 60.0;
const TEXT: f32 = 8.5;
const LINE: f32 = 11.5;
const CELL_GAP: f32 = 8.0;
const FONT: Name = Name(b"F");
const COMPRESSION: u8 = 3;

pub type Colour = [f32; 3];
pub const BLACK: Colour = [0.0; 3];
pub const GREY: Colour = [0.38; 3];

#[derive(Clone, Copy)]
pub struct Style {
    pub size: f32,
    pub colour: Colour,
    pub bold: bool,
}

pub const PLAIN: Style = Style { size: TEXT, colour: BLACK, bold: false };
pub const MUTED: Style = Style { colour: GREY, ..PLAIN };

pub struct Document {
    pdf: Pdf,
    next: Ref,
    glyphs: Glyphs,
    pages: Vec<Content>,
    images: Vec<Ref>,
    /// Where the next block begins on the last page.
    pub y: f32,
}

impl Document {
    pub fn new() -> Self {
        let (pdf, next, pages) = (Pdf::new(), Ref::new(1), vec![Content::new()]);
        Self { pdf, next, glyphs: Glyphs::default(), pages, images: Vec::new(), y: PAGE.1 - MARGIN }
    }

    pub fn page(&mut self) -> &mut Content {
        self.pages.last_mut().expect("a document has a page")
    }

    pub fn new_page(&mut self) {
        self.pages.push(Content::new());
        self.y = PAGE.1 - MARGIN;
    }

    /// Begins a page unless this one has so much room left.
    pub fn reserve(&mut self, height: f32) {
        if self.y - height < BOTTOM {
            self.new_page();
        }
    }

    /// One line, which must have been through [`font::settable`].
    pub fn write(
        &mut self,
        x: f32,
        y: f32,
        text: &str,
        Style { size, colour: [red, green, blue], bold }: Style,
    ) {
        let text = self.glyphs.encode(text);
        let page = self.page().save_state();
        page.set_fill_rgb(red, green, blue)
            .set_stroke_rgb(red, green, blue)
            .set_line_width(size / 28.0);
        let mode = if bold { TextRenderingMode::FillStroke } else { TextRenderingMode::Fill };
        page.begin_text().set_font(FONT, size).set_text_rendering_mode(mode);
        page.next_line(x, y).show(Str(&text)).end_text().restore_state();
    }

    /// Fills the unit square of the page's present coordinates. The pixels are stored without loss.
    pub fn draw_image(&mut self, image: &GrayImage) {
        let (object, pixels) =
            (self.next.bump(), compress_to_vec_zlib(image.as_raw(), COMPRESSION));
        let mut stored = self.pdf.image_xobject(object, &pixels);
        stored.width(image.width() as i32).height(image.height() as i32).bits_per_component(8);
        stored.filter(Filter::FlateDecode);
        stored.color_space().device_gray();
        drop(stored);
        self.images.push(object);
        self.page().x_object(Name(image_name(object).as_bytes()));
    }

    pub fn paragraph(&mut self, text: &str, style: Style) {
        for line in font::wrap(text, style.size, WIDTH) {
            self.reserve(style.size * LINE / TEXT);
            self.y -= style.size * LINE / TEXT;
            self.write(MARGIN, self.y, &line, style);
        }
        self.y -= 5.0;
    }

    /// It keeps a few lines of what follows on its own page.
    pub fn heading(&mut self, text: &str, size: f32) {
        self.reserve(3.0 * size + 4.0 * LINE);
        self.y -= 0.7 * size;
        self.paragraph(text, Style { size, bold: true, ..PLAIN });
    }

    /// Pairs of term and value. Those with no value are left out.
    pub fn facts(&mut self, facts: &[(&str, String)]) {
        for (term, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            self.row(&[(term, 110.0, MUTED), (value, WIDTH - 110.0, PLAIN)]);
        }
        self.y -= 5.0;
    }

    /// Each column has a heading and a share of the width. The headings repeat on each page.
    pub fn table<const N: usize>(&mut self, columns: [(&str, f32); N], rows: Vec<[String; N]>) {
        let scale = WIDTH / columns.iter().map(|(_, share)| share).sum::<f32>();
        let mut headed_page = 0;
        for cells in &rows {
            self.reserve(if headed_page == 0 { 4.0 } else { 2.0 } * LINE);
            if std::mem::replace(&mut headed_page, self.pages.len()) != self.pages.len() {
                self.row(&columns.map(|(heading, share)| (heading, share * scale, MUTED)));
            }
            self.y -= 4.0;
            let y = self.y;
            self.page().save_state().set_stroke_gray(0.8).set_line_width(0.4);
            self.page().move_to(MARGIN, y).line_to(MARGIN + WIDTH, y).stroke().restore_state();
            self.row(&std::array::from_fn::<_, N, _>(|at| {
                (&*cells[at], columns[at].1 * scale, PLAIN)
            }));
        }
        self.y -= 8.0;
    }

    /// A row that is too long for its page goes on over the next.
    fn row(&mut self, cells: &[(&str, f32, Style)]) {
        let wrapped = Vec::from_iter(
            cells.iter().map(|(text, width, _)| font::wrap(text, TEXT, width - CELL_GAP)),
        );
        for line in 0..wrapped.iter().map(Vec::len).max().unwrap_or(0) {
            self.reserve(LINE);
            self.y -= LINE;
            let mut x = MARGIN;
            for (lines, &(_, width, style)) in wrapped.iter().zip(cells) {
                lines.get(line).into_iter().for_each(|text| self.write(x, self.y, text, style));
                x += width;
            }
        }
    }

    /// Every page names the report and says how many pages it has, so that none can go missing.
    pub fn finish(mut self, title: &str) -> Vec<u8> {
        let (pages, small) = (std::mem::take(&mut self.pages), Style { size: 7.0, ..MUTED });
        let count = pages.len();
        for (number, page) in (1..).zip(pages) {
            self.pages.push(page);
            let place = format!("Page {number} of {count}");
            self.write(MARGIN + WIDTH - font::width(&place, small.size), 36.0, &place, small);
            self.write(MARGIN, 36.0, &font::wrap(title, small.size, WIDTH - 80.0)[0], small);
        }

        let Self { mut pdf, mut next, glyphs, pages, images, .. } = self;
        let (font, tree) = (glyphs.embed(&mut pdf, &mut next), next.bump());
        let mut kids = Vec::new();
        for page in pages {
            let (object, content) = (next.bump(), next.bump());
            pdf.stream(content, &compress_to_vec_zlib(&page.finish(), COMPRESSION))
                .filter(Filter::FlateDecode);
            pdf.page(object).parent(tree).contents(content);
            kids.push(object);
        }
        {
            let mut all = pdf.pages(tree);
            all.kids(kids).count(count as i32).media_box(Rect::new(0.0, 0.0, PAGE.0, PAGE.1));
            let mut resources = all.resources();
            resources.fonts().pair(FONT, font);
            let mut named = resources.x_objects();
            images
                .into_iter()
                .for_each(|image| _ = named.pair(Name(image_name(image).as_bytes()), image));
        }
        pdf.catalog(next.bump()).pages(tree);
        pdf.document_info(next.bump()).title(TextStr(title));
        pdf.finish()
    }
}

fn image_name(object: Ref) -> String {
    format!("I{}", object.get())
}
