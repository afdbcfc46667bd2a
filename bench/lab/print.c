// SPDX-License-Identifier: GPL-2.0
/* printf and its kin. Every stream goes to the ring in struct lab_control. */
#include <string.h>

#include "runtime.h"

struct sink {
	char *text;	/* NULL for the ring */
	size_t size;
	size_t length;
};

/* What stands between a % and its letter. */
struct style {
	bool left, zeros, prefix, plus;
	int width;
	int precision;	/* negative if there is none */
	int bytes;	/* of an integer argument */
};

static void put(struct sink *sink, char c)
{
	if (!sink->text)
		lab_control->output[lab_control->printed++ % LAB_OUTPUT_BYTES] = c;
	else if (sink->length + 1 < sink->size)
		sink->text[sink->length] = c;
	sink->length++;
}

static void put_field(struct sink *sink, const struct style *style, const char *lead,
		      const char *text, int length)
{
	int padding = style->width - length - (int)strlen(lead);

	for (; !style->left && !style->zeros && padding > 0; padding--)
		put(sink, ' ');
	while (*lead)
		put(sink, *lead++);
	for (; !style->left && padding > 0; padding--)
		put(sink, '0');
	while (length--)
		put(sink, *text++);
	for (; padding > 0; padding--)
		put(sink, ' ');
}

/* Writes at least @least digits, at most 24, so that they end at @end. Returns their start. */
static char *digits(char *end, uint64_t value, int base, int least, char ten)
{
	char *p = end;

	do {
		*--p = value % base < 10 ? '0' + value % base : ten + value % base - 10;
		value /= base;
	} while (value || (end - p < least && end - p < 24));
	return p;
}

static void put_integer(struct sink *sink, const struct style *style, char letter, uint64_t value)
{
	int base = letter == 'o' ? 8 : letter == 'x' || letter == 'X' ? 16 : 10;
	const char *lead = base == 16 && style->prefix ? "0x" : "";
	char text[24], *end = text + sizeof(text), *start;
	int unused = 64 - 8 * style->bytes;

	value = value << unused >> unused;
	if (letter == 'd' || letter == 'i') {
		int64_t number = (int64_t)(value << unused) >> unused;

		lead = number < 0 ? "-" : style->plus ? "+" : "";
		value = number < 0 ? -(uint64_t)number : number;
	}
	start = digits(end, value, base, style->precision, letter == 'X' ? 'A' : 'a');
	put_field(sink, style, lead, start, end - start);
}

/* Every floating-point conversion is shown as %f, to nine places at most. */
static void put_real(struct sink *sink, const struct style *style, double value)
{
	int places = style->precision < 0 ? 6 : style->precision > 9 ? 9 : style->precision;
	char text[48], *end = text + sizeof(text), *start = end;
	double size, scale = 1;

	for (int i = 0; i < places; i++)
		scale *= 10;
	size = __builtin_fabs(value) + 0.5 / scale;
	if (places) {
		start = digits(end, (size - (uint64_t)size) * scale, 10, places, 0);
		*--start = '.';
	}
	start = digits(start, size, 10, 1, 0);
	put_field(sink, style, value < 0 ? "-" : "", start, end - start);
}

static int read_number(const char **format, va_list *arguments)
{
	int number = 0;

	if (**format == '*') {
		++*format;
		return va_arg(*arguments, int);
	}
	while (**format >= '0' && **format <= '9')
		number = 10 * number + *(*format)++ - '0';
	return number;
}

static struct style read_style(const char **format, va_list *arguments)
{
	struct style style = { .precision = -1, .bytes = sizeof(int) };
	const char *p = *format;

	for (; *p == '-' || *p == '0' || *p == '#' || *p == '+' || *p == ' '; p++) {
		style.left |= *p == '-';
		style.zeros |= *p == '0';
		style.prefix |= *p == '#';
		style.plus |= *p == '+';
	}
	style.width = read_number(&p, arguments);
	if (*p == '.') {
		p++;
		style.precision = read_number(&p, arguments);
	}
	for (; *p == 'h' || *p == 'l' || *p == 'z' || *p == 't' || *p == 'j'; p++) {
		if (*p == 'h')
			style.bytes = p[-1] == 'h' ? 1 : 2;
		else
			style.bytes = *p == 'j' || p[-1] == 'l' ? 8 : sizeof(long);
	}
	*format = p;
	return style;
}

static void convert(struct sink *sink, struct style style, char letter, va_list *arguments)
{
	const char *text;
	int length = 0;

	switch (letter) {
	case 'p':
		style.prefix = true;
		style.bytes = sizeof(void *);
		letter = 'x';
		/* fall through */
	case 'd': case 'i': case 'o': case 'u': case 'x': case 'X':
		put_integer(sink, &style, letter, va_arg(*arguments, uint64_t));
		break;
	case 'e': case 'f': case 'g':
		put_real(sink, &style, va_arg(*arguments, double));
		break;
	case 's':
		text = va_arg(*arguments, const char *) ?: "(null)";
		while (length != style.precision && text[length])
			length++;
		put_field(sink, &style, "", text, length);
		break;
	case 'c':
		letter = va_arg(*arguments, int);
		/* fall through */
	default:
		put_field(sink, &style, "", &letter, 1);
	}
}

/* vsnprintf(), or vprintf() if @text is NULL. */
int lab_format(char *text, size_t size, const char *format, va_list arguments)
{
	struct sink sink = { text, size };
	va_list rest;

	va_copy(rest, arguments);
	while (*format) {
		struct style style;

		if (*format++ != '%') {
			put(&sink, format[-1]);
			continue;
		}
		style = read_style(&format, &rest);
		if (*format)
			convert(&sink, style, *format++, &rest);
	}
	va_end(rest);
	if (size)
		text[sink.length < size ? sink.length : size - 1] = '\0';
	return sink.length;
}

#define VARIADIC(text, size) ({					\
	va_list arguments;					\
	int length;						\
								\
	va_start(arguments, format);				\
	length = lab_format(text, size, format, arguments);	\
	va_end(arguments);					\
	length;							\
})

void *stdout, *stderr;

REPLACEABLE int printf(const char *format, ...)
{
	return VARIADIC(NULL, 0);
}

REPLACEABLE int fprintf(void *stream, const char *format, ...)
{
	return VARIADIC(NULL, 0);
}

REPLACEABLE int sprintf(char *text, const char *format, ...)
{
	return VARIADIC(text, SIZE_MAX);
}

REPLACEABLE int snprintf(char *text, size_t size, const char *format, ...)
{
	return VARIADIC(text ?: "", size);
}

REPLACEABLE int vfprintf(void *stream, const char *format, va_list arguments)
{
	return lab_format(NULL, 0, format, arguments);
}

REPLACEABLE int vprintf(const char *format, va_list arguments)
{
	return lab_format(NULL, 0, format, arguments);
}

REPLACEABLE int puts(const char *text)
{
	return printf("%s\n", text);
}

REPLACEABLE int fputs(const char *text, void *stream)
{
	return printf("%s", text);
}

REPLACEABLE void perror(const char *text)
{
	puts(text);
}

REPLACEABLE int putchar(int c)
{
	printf("%c", c);
	return c;
}

REPLACEABLE int putc(int c, void *stream)
{
	return putchar(c);
}

REPLACEABLE int fputc(int c, void *stream)
{
	return putchar(c);
}

REPLACEABLE size_t fwrite(const void *data, size_t size, size_t count, void *stream)
{
	printf("%.*s", (int)(size * count), data);
	return count;
}

REPLACEABLE int fflush(void *stream)
{
	return 0;
}

REPLACEABLE void setbuf(void *stream, char *buffer)
{
}
